package document_test

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"image"
	"image/color"
	"image/draw"
	"image/jpeg"
	"image/png"
	"slices"
	"strings"
	"testing"
)

// leftHalfWhite is a picture whose right half is black.
func leftHalfWhite(width, height int) image.Image {
	picture := image.NewGray(image.Rect(0, 0, width, height))
	draw.Draw(picture, image.Rect(0, 0, width/2, height), image.NewUniform(color.White), image.Point{}, draw.Src)
	return picture
}

func TestPhotoIsScaledAndUpright(t *testing.T) {
	var data bytes.Buffer
	must(0, jpeg.Encode(&data, leftHalfWhite(2400, 120), nil))
	const turnRight = "\xff\xe1\x00\x22Exif\x00\x00MM\x00*\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00\x06\x00\x00\x00\x00\x00\x00"
	photo := must(reader.Photo(t.Context(), bytes.NewReader(slices.Insert(data.Bytes(), 2, []byte(turnRight)...))))
	got := must(jpeg.Decode(bytes.NewReader(photo.Data)))
	top, _, _, _ := got.At(50, 100).RGBA()
	bottom, _, _, _ := got.At(50, 1900).RGBA()
	if size := got.Bounds().Size(); size != image.Pt(100, 2000) || top < 0xf000 || bottom > 0x1000 || photo.MIME != "image/jpeg" {
		t.Errorf("got %s of %v, with brightness %x at the top and %x at the bottom", photo.MIME, size, top, bottom)
	}
}

func TestPhotoThatFitsIsUnchanged(t *testing.T) {
	var data bytes.Buffer
	must(0, png.Encode(&data, leftHalfWhite(20, 20)))
	if photo := must(reader.Photo(t.Context(), bytes.NewReader(data.Bytes()))); !bytes.Equal(photo.Data, data.Bytes()) || photo.MIME != "image/png" {
		t.Errorf("got %d bytes of %s", len(photo.Data), photo.MIME)
	}
}

func TestPhotoWithTooManyPixelsIsRefused(t *testing.T) {
	var data bytes.Buffer
	must(0, png.Encode(&data, leftHalfWhite(20, 20)))
	header := data.Bytes()[12:33]
	binary.BigEndian.PutUint32(header[4:], 60_000)
	binary.BigEndian.PutUint32(header[8:], 60_000)
	binary.BigEndian.PutUint32(header[17:], crc32.ChecksumIEEE(header[:17]))
	if _, err := reader.Photo(t.Context(), &data); err == nil || !strings.Contains(err.Error(), "60000 × 60000 pixels") {
		t.Errorf("got %v", err)
	}
}
