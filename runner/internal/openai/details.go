package openai

// detail is an entry of OpenRouter's reasoning_details: a block of reasoning,
// which must go back whole with its signature, but is streamed in pieces.
type detail struct {
	Type      string `json:"type"`
	ID        string `json:"id,omitempty"`
	Format    string `json:"format,omitempty"`
	Index     int    `json:"index"`
	Text      rope   `json:"text,omitempty"`
	Summary   rope   `json:"summary,omitempty"`
	Data      string `json:"data,omitempty"`
	Signature string `json:"signature,omitempty"`
}

// rope is a JSON string that is cheap to append to.
type rope []byte

func (r rope) MarshalText() ([]byte, error) { return r, nil }

func (r *rope) UnmarshalText(text []byte) error {
	*r = append(rope(nil), text...)
	return nil
}

// addDetail joins a piece to the block that it continues, or starts a block.
func (d *chatDecoder) addDetail(piece *detail) {
	if piece == nil {
		return
	}
	d.Size += len(piece.Text) + len(piece.Summary) + len(piece.Data) + len(piece.Signature)
	if n := len(d.extra.Details); n > 0 {
		last := d.extra.Details[n-1]
		if last.Type == piece.Type && last.Index == piece.Index && last.Signature == "" && last.Data == "" && piece.Data == "" {
			last.Text = append(last.Text, piece.Text...)
			last.Summary = append(last.Summary, piece.Summary...)
			last.Signature = piece.Signature
			return
		}
	}
	const overhead = 128 // of a block, so that empty ones count too
	d.Size += overhead + len(piece.Type) + len(piece.ID) + len(piece.Format)
	d.extra.Details = append(d.extra.Details, piece)
}
