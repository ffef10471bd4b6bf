package provider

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
func (r *reply) addDetail(piece *detail) {
	if piece == nil {
		return
	}
	r.size += len(piece.Text) + len(piece.Summary) + len(piece.Data) + len(piece.Signature)
	if n := len(r.extra.Details); n > 0 {
		last := r.extra.Details[n-1]
		if last.Type == piece.Type && last.Index == piece.Index && last.Signature == "" && last.Data == "" && piece.Data == "" {
			last.Text = append(last.Text, piece.Text...)
			last.Summary = append(last.Summary, piece.Summary...)
			last.Signature = piece.Signature
			return
		}
	}
	const overhead = 128 // of a block, so that empty ones count too
	r.size += overhead + len(piece.Type) + len(piece.ID) + len(piece.Format)
	r.extra.Details = append(r.extra.Details, piece)
}
