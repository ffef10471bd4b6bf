package session

// Image is a picture in a message or a tool's result.
type Image struct {
	MIME string `json:"mime"`
	Data []byte `json:"data"`
}

// Len is the number of the image's bytes.
func (i Image) Len() int { return len(i.Data) }

// ImageBytes is how many bytes images hold.
func ImageBytes(images []Image) (size int) {
	for _, image := range images {
		size += image.Len()
	}
	return size
}
