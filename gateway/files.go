package gateway

import (
	"path/filepath"

	"github.com/pulsegate/pulsegate/gateway/config"
	"github.com/pulsegate/pulsegate/tools/document"
)

// documents returns the reader of a config. Its cache is among the data, where no command can write.
func documents(cfg *config.Config) document.Reader {
	return document.Reader{CacheDir: filepath.Join(cfg.DataDir, "cache")}
}
