package text

import "bytes"

// SniffBytes is how much of a file's start [IsBinary] looks at.
const SniffBytes = 8000

// IsBinary reports whether decoded data is no text. A text may have a few NULs, as fixed-width exports leave them.
func IsBinary(data []byte) bool {
	data = data[:min(len(data), SniffBytes)]
	nuls := bytes.Count(data, []byte{0})
	return nuls > len(data)/10 || nuls > 0 && bytes.ContainsFunc(data, func(r rune) bool { return r > 0 && r < '\t' })
}
