package gateway

import (
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"

	"github.com/pulsegate/pulsegate/gateway/config"
	"github.com/pulsegate/pulsegate/gateway/internal/attach"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools"
	"github.com/pulsegate/pulsegate/tools/document"
	"github.com/pulsegate/pulsegate/tools/files"
	"github.com/pulsegate/pulsegate/tools/websearch"
)

// documents returns the reader of a config. Its cache is among the data, where no command can write.
func documents(cfg *config.Config) document.Reader {
	return document.Reader{CacheDir: filepath.Join(cfg.DataDir, "cache")}
}

// files returns the handling of files under the config in force.
func (g *Gateway) files() attach.Service { return g.setup.Load().Files }

func (g *Gateway) newFiles(cfg *config.Config) attach.Service {
	s := attach.Service{Store: g.store, MaxSize: int64(cmp.Or(cfg.MaxFileMB, 100)) << 20, Documents: documents(cfg)}
	if cfg.Transcription != nil {
		s.Transcription = new(cfg.Transcription.WithDefaults(os.Getenv))
	}
	return s
}

func (g *Gateway) fileAndSearchTools(cfg *config.Config) []tools.Tool {
	all := append(files.Tools(documents(cfg)), files.Send(func(ctx context.Context, user, name string, content io.Reader) (session.File, error) {
		return g.files().Put(ctx, user, name, "", content)
	}))
	if cfg.Tools.WebSearch != nil {
		all = append(all, websearch.Tool(*cfg.Tools.WebSearch))
	}
	return all
}
