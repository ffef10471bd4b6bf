package proxy

import (
	"bufio"
	"bytes"
	"net"
	"sync"
)

// client is a command's connection, whose next bytes can be looked at.
type client struct {
	net.Conn
	buffer *bufio.Reader

	mu    sync.Mutex
	batch *bufio.Writer // nil while writes go out at once
}

func newClient(conn net.Conn) *client { return &client{Conn: conn, buffer: bufio.NewReader(conn)} }

func (c *client) Read(p []byte) (int, error) { return c.buffer.Read(p) }

func (c *client) startsWith(prefix ...byte) bool {
	start, _ := c.buffer.Peek(len(prefix)) // an error comes again with the next read
	return bytes.Equal(start, prefix)
}

func (c *client) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.batch != nil {
		return c.batch.Write(p)
	}
	return c.Conn.Write(p)
}

// startBatch gathers writes until endBatch. TLS makes one for every 16 kB, which is slow for a large download.
func (c *client) startBatch() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.batch = bufio.NewWriterSize(c.Conn, bufferSize)
}

func (c *client) endBatch() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.batch != nil {
		_ = c.batch.Flush() // if the command has gone, the next use of the connection fails too
		c.batch = nil
	}
}
