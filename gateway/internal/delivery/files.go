package delivery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/pulsegate/pulsegate/gateway/channel"
	"github.com/pulsegate/pulsegate/gateway/internal/attach"
	"github.com/pulsegate/pulsegate/session"
)

// transferTime bounds the fetching of one message's files, and the posting of one file.
const transferTime = 5 * time.Minute

// fetchFiles stores a message's files for a user, and says what became of those that it could not.
func (b *bot) fetchFiles(ctx context.Context, user string, files []channel.File) (stored []session.File, faults string) {
	ctx, cancel := context.WithTimeout(ctx, transferTime)
	defer cancel()
	var lines []string
	for _, file := range files {
		if kept, err := b.fetchFile(ctx, user, file, len(stored)); err != nil {
			cause := strings.TrimPrefix(b.mask(err), session.ErrInvalid.Error()+": ")
			lines = append(lines, fmt.Sprintf("Cannot read %s: %s.", session.Excerpt(file.Name, 100), cause))
		} else {
			stored = append(stored, kept)
		}
	}
	return stored, strings.Join(lines, "\n")
}

func (b *bot) fetchFile(ctx context.Context, user string, file channel.File, earlier int) (session.File, error) {
	// A person cannot always choose a name, so an odd one is mended rather than refused.
	name := cmp.Or(strings.NewReplacer("/", "_", `\`, "_").Replace(session.Excerpt(file.Name, 250)), "file")
	switch err := b.files().CheckSize(name, file.Size); {
	case err != nil:
		return session.File{}, err
	case file.Fetch == nil:
		return session.File{}, errors.New("only text and files are supported")
	case earlier == attach.MaxFiles:
		return session.File{}, fmt.Errorf("a message takes at most %d files", attach.MaxFiles)
	}
	fetching, cancel := context.WithCancel(ctx)
	r, w := io.Pipe()
	var fetcher sync.WaitGroup
	fetcher.Go(func() { w.CloseWithError(file.Fetch(fetching, w)) })
	defer fetcher.Wait()
	defer cancel()
	defer r.Close()
	stored, err := b.files().Put(ctx, user, name, file.MIME, r)
	if err != nil && ctx.Err() != nil {
		err = fmt.Errorf("the download failed: %w", context.Cause(ctx))
	}
	return stored, err
}

// sayWithFiles posts a text, which may be empty, and then each file.
func (c *courier) sayWithFiles(ctx context.Context, text channel.Text, files []session.File) error {
	parts := c.split(text)
	return c.eachPart(ctx, len(parts)+len(files), func(i int) error {
		if i >= len(parts) {
			return c.postFile(ctx, files[i-len(parts)])
		}
		_, err := c.send(ctx, c.chat, channel.Post{Text: parts[i]})
		return err
	})
}

// postFile posts a file or, if the platform will not take it, why not.
func (c *courier) postFile(ctx context.Context, file session.File) error {
	err := fmt.Errorf("%w: this chat app takes no files", channel.ErrRefused)
	if uploader, ok := c.app.(channel.Uploader); ok {
		err = c.call(ctx, c.chat, false, func(context.Context) error { return c.upload(ctx, uploader, file) })
	}
	if errors.Is(err, channel.ErrRefused) || errors.Is(err, session.ErrNotFound) {
		_, err = c.send(ctx, c.chat, channel.Post{Text: channel.Plain(fmt.Sprintf("%s could not be posted (%s).", file.Name, c.mask(err)))})
	}
	return err
}

func (c *courier) upload(ctx context.Context, uploader channel.Uploader, file session.File) error {
	// To try a file that is too slow again and again would hold up the chat for good.
	ctx, cancel := context.WithTimeoutCause(ctx, transferTime, fmt.Errorf("%w: it took longer than %v", channel.ErrRefused, transferTime))
	defer cancel()
	_, content, err := c.store.OpenFile(ctx, c.key.User, file.ID)
	if err != nil {
		return err
	}
	defer content.Close()
	if err := uploader.Upload(ctx, c.chat, channel.Upload{Name: file.Name, MIME: file.MIME, Size: file.Size, Content: content}); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}
