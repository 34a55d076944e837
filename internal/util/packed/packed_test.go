package packed

import (
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/klauspost/compress/zstd"
)

func TestAValueComesBackAndIsStoredSmall(t *testing.T) {
	want := slices.Repeat([]string{"GET:/订单"}, 1000)
	data, err := Marshal(want)
	if err != nil || len(data) > 200 {
		t.Fatalf("got %d bytes, %v", len(data), err)
	}
	if got, err := Unmarshal[[]string](data); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %d names, %v", len(got), err)
	}
	if _, err := Unmarshal[[]string](data[:len(data)-1]); err == nil {
		t.Error("truncated data was accepted")
	}
	if _, err := Unmarshal[int](data); err == nil {
		t.Error("a list was accepted as a number")
	}
}

func TestAValueWithoutAJSONFormIsAnError(t *testing.T) {
	if _, err := Marshal(math.NaN()); err == nil {
		t.Error("NaN was packed")
	}
}

func TestDataThatWouldUnpackPastTheLimitIsRefused(t *testing.T) {
	header, err := (&zstd.Header{HasFCS: true, FrameContentSize: maxBytes + 1, WindowSize: 1 << 10}).AppendTo(nil)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := Unmarshal[string](header); !errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		t.Errorf("got %v", err)
	}
}
