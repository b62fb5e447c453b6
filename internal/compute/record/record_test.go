package record_test

import (
	"bytes"
	"encoding/binary"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/kernflow/kernflow/internal/compute/record"
)

type settings struct {
	Kernel string  `json:"kernel"`
	Width  float64 `json:"width"`
}

// frame lays a record out by the package's description, without using Encode.
func frame(header, numbers string) []byte {
	return append(binary.LittleEndian.AppendUint32(nil, uint32(len(header))), header+numbers...)
}

// IEEE 754 doubles, low byte first.
const (
	one      = "\x00\x00\x00\x00\x00\x00\xf0\x3f"
	half     = "\x00\x00\x00\x00\x00\x00\xe0\x3f"
	minusTwo = "\x00\x00\x00\x00\x00\x00\x00\xc0"
)

var (
	sampleSettings = settings{"tricube", 0.25}
	sampleArrays   = record.Arrays{"y": {0.5}, "x": {1, -2}}
	sample         = frame(
		`{"settings":{"kernel":"tricube","width":0.25},"arrays":[{"name":"x","length":2},{"name":"y","length":1}]}`,
		one+minusTwo+half)
)

func sameBits(a, b record.Arrays) bool {
	return maps.EqualFunc(a, b, func(a, b []float64) bool {
		return slices.EqualFunc(a, b, func(a, b float64) bool { return math.Float64bits(a) == math.Float64bits(b) })
	})
}

func wantDecoded(t *testing.T, data []byte, wantSettings settings, wantArrays record.Arrays) {
	t.Helper()
	var got settings
	arrays, err := record.Decode(data, &got)
	if err != nil {
		t.Fatal(err)
	}
	if got != wantSettings || !sameBits(arrays, wantArrays) {
		t.Fatalf("decoded %v and %v, want %v and %v", got, arrays, wantSettings, wantArrays)
	}
}

func TestEncodeAlwaysWritesTheDocumentedLayout(t *testing.T) {
	for range 50 { // Map order differs from one call to the next.
		got, err := record.Encode(sampleSettings, sampleArrays)
		if err != nil || !bytes.Equal(got, sample) {
			t.Fatalf("got %q, %v; want %q", got, err, sample)
		}
	}
}

func TestDecodeReadsTheDocumentedLayout(t *testing.T) {
	wantDecoded(t, sample, sampleSettings, sampleArrays)
}

func TestDecodeFollowsTheHeadersOrderAndAllowsAbsentSettings(t *testing.T) {
	data := frame(`{"settings":{"width":2},"arrays":[{"name":"y","length":1},{"name":"x","length":2}]}`, half+one+minusTwo)
	wantDecoded(t, data, settings{Width: 2}, sampleArrays)
}

func TestRoundTripKeepsEveryBit(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	special := []float64{math.NaN(), math.Inf(1), math.Inf(-1), math.Copysign(0, -1), math.SmallestNonzeroFloat64}
	for range 300 {
		want := settings{"\"<é>\n" + strconv.Itoa(rng.Int()), rng.NormFloat64()}
		arrays := record.Arrays{}
		for i := range rng.IntN(5) {
			values := slices.Clone(special[:rng.IntN(len(special)+1)])
			for range rng.IntN(10) {
				values = append(values, math.Float64frombits(rng.Uint64()))
			}
			arrays["größe "+strconv.Itoa(i)] = values
		}
		data, err := record.Encode(want, arrays)
		if err != nil {
			t.Fatal(err)
		}
		wantDecoded(t, data, want, arrays)
	}
}

func TestEncodeRefusesSettingsThatJSONCannotHold(t *testing.T) {
	if _, err := record.Encode(settings{Width: math.NaN()}, nil); err == nil {
		t.Error("a NaN setting was encoded")
	}
}

func TestDecodeRefusesEveryCut(t *testing.T) {
	for n := range len(sample) {
		if _, err := record.Decode(sample[:n], &settings{}); err == nil || !strings.Contains(err.Error(), "cut short") {
			t.Errorf("the first %d bytes gave %v, want an error that says they are cut short", n, err)
		}
	}
}

func TestDecodeNamesTheDamage(t *testing.T) {
	withLength := func(length string) []byte {
		return frame(`{"settings":{},"arrays":[{"name":"x","length":`+length+`}]}`, one)
	}
	for name, c := range map[string]struct {
		data []byte
		want string
	}{
		"huge header":      {[]byte("\xff\xff\xff\xff{}"), "cut short"},
		"not JSON":         {frame(`{"settings"`, ""), "damaged header"},
		"no settings":      {frame(`{}`, ""), "settings"},
		"unknown setting":  {frame(`{"settings":{"degree":2}}`, ""), "degree"},
		"mistyped setting": {frame(`{"settings":{"width":"wide"}}`, ""), "width"},
		"negative length":  {withLength("-1"), "cut short"},
		"huge length":      {withLength(strconv.Itoa(math.MaxInt)), "cut short"},
		"broken length":    {withLength("0.5"), "damaged header"},
		"extra bytes":      {withLength("0"), "8 bytes too many"},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := record.Decode(c.data, &settings{}); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want an error with %q", err, c.want)
			}
		})
	}
}

func FuzzWhatDecodesSurvivesARoundTrip(f *testing.F) {
	f.Add(sample)
	f.Add(frame(`{"settings":{}}`, ""))
	f.Fuzz(func(t *testing.T, data []byte) {
		var s settings
		arrays, err := record.Decode(data, &s)
		if err != nil {
			return
		}
		again, err := record.Encode(s, arrays)
		if err != nil {
			t.Fatal(err)
		}
		wantDecoded(t, again, s, arrays)
	})
}
