package files

import (
	"context"
	"io"
	"os"
	"path/filepath"

	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools"
)

type sendArgs struct {
	Path string `json:"path"`
}

func (a sendArgs) path() string { return a.Path }

// Send returns send_file, which has put store a copy of a file for the session's user.
func Send(put func(ctx context.Context, user, name string, content io.Reader) (session.File, error)) tools.Tool {
	return tools.NewRich("send_file", "Give the user a file from the workspace.", func(ctx context.Context, call tools.Call, args sendArgs) (tools.Result, error) {
		return at(call, args, func(root *os.Root, name string) (tools.Result, error) {
			f, _, err := openFile(root, name)
			if err != nil {
				return tools.Result{}, err
			}
			defer f.Close()
			file, err := put(ctx, call.Session.User, filepath.Base(args.Path), f)
			if err != nil {
				return tools.Result{}, err
			}
			result := textf("Sent %s (%d bytes). The user has it; do not add a link.", file.Name, file.Size)
			result.Files = []session.File{file}
			return result, nil
		})
	})
}
