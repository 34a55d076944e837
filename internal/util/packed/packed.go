// Package packed is JSON in zstd, for values that could outgrow a key of the coordinator.
package packed

import (
	"encoding/json"
	"sync"

	"github.com/klauspost/compress/zstd"
)

const maxBytes = 64 << 20

// The options are constant, so neither constructor can fail.
var (
	encoder = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithLowerEncoderMem(true))
		return e
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxBytes))
		return d
	})
)

// Marshal returns the packed value.
func Marshal[T any](value T) ([]byte, error) {
	text, err := json.Marshal(value)
	return encoder().EncodeAll(text, nil), err
}

// Unmarshal reverses Marshal.
func Unmarshal[T any](data []byte) (value T, err error) {
	text, err := decoder().DecodeAll(data, nil)
	if err == nil {
		err = json.Unmarshal(text, &value)
	}
	return value, err
}
