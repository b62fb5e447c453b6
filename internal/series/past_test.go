package series

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kernflow/kernflow/codec"
)

// tinySizes seal every few rows, and cache next to nothing.
var tinySizes = sizes{leastRows: 7, mostRows: 7, part: 300, opened: 1, fetched: 1}

// stored drives a Joiner whose parts are in a map, as a broker would have them.
type stored struct {
	*testing.T
	*Joiner
	sizes            sizes
	parts            map[string][]byte
	head             []byte
	written, fetches int
	broken           error
	rows, samples    []string
}

// newStored keeps everything in memory if the sizes are zero.
func newStored(t *testing.T, c Config, sizes sizes) *stored {
	s := &stored{T: t, sizes: sizes, parts: map[string][]byte{}}
	s.Joiner = s.start(c)
	return s
}

func (s *stored) start(c Config) *Joiner {
	j := New(c, Options{Inline: true})
	j.UseParts(func(name string) ([]byte, error) {
		s.fetches++
		return s.parts[name], s.broken
	})
	if j.shelf.sizes = s.sizes; s.sizes == (sizes{}) {
		j.shelf.leastRows, j.shelf.mostRows = math.MaxInt32, math.MaxInt32
	}
	return j
}

func (s *stored) save() {
	s.Helper()
	head, names, err := s.Save(func(name string, part []byte) error {
		s.parts[name], s.written = slices.Clone(part), s.written+len(part)
		return nil
	})
	check(s.T, err)
	maps.DeleteFunc(s.parts, func(name string, _ []byte) bool { return !slices.Contains(names, name) })
	s.head = head
}

func (s *stored) restart() {
	s.save()
	s.Joiner = s.start(s.config)
	check(s.T, s.Load(s.head))
}

func (s *stored) push(c Config) {
	next := s.start(c)
	next.Continue(s.Joiner)
	s.Joiner, s.rows, s.samples = next, nil, nil
}

func (s *stored) take() {
	s.Helper()
	s.EndOfFile()
	check(s.T, s.Err())
	c, out := s.config, must(s.Take())
	features := append(c.Inputs(), c.Derived()...)
	s.rows = append(s.rows, spelt(out.Rows, features...)...)
	if c.Target != "" {
		s.samples = append(s.samples, spelt(out.Samples, append(features, c.Target, RowColumn, ReplacesColumn)...)...)
	}
}

func (s *stored) readings(text string) {
	s.Helper()
	check(s.T, s.Readings(table(text), time.Time{}))
	s.take()
}

func (s *stored) labels(text string) {
	s.Helper()
	check(s.T, s.Labels(table(text)))
	s.take()
}

// count sends a line for each second, in which a is the time and b its negative.
func (s *stored) count(from, to int) {
	s.Helper()
	text := "t,a,b"
	for t := from; t < to; t++ {
		text += fmt.Sprintf(";%d,%d,%d", t, t, -t)
	}
	s.readings(text)
}

func (s *stored) want(got []string, want string) {
	s.Helper()
	if strings.Join(got, ";") != want {
		s.Errorf("got\n%s, want\n%s", strings.Join(got, ";"), want)
	}
}

func eachSecond(features string, lags ...int) Config {
	return Config{Settings: Settings{Time: "t", Every: time.Second, Lags: lags}, Features: strings.Split(features, ","), Target: "y", Elapsed: true}
}

func TestSealingChangesNoRowOrSample(t *testing.T) {
	for seed := range uint64(40) {
		rng := rand.New(rand.NewPCG(seed, 3))
		c := eachSecond("a,b", [][]int{nil, {1}, {2, 19}}[rng.IntN(3)]...)
		c.By, c.Every, c.Wait, c.Recent, c.Delay = "g", time.Duration(rng.IntN(2))*time.Second, 90*time.Second, rng.IntN(3), rng.IntN(25)
		whole, sealed, now := newStored(t, c, sizes{}), newStored(t, c, tinySizes), 0
		for range 40 {
			readings, labels := "t,g,a,b", "t,g,y"
			for range 1 + rng.IntN(30) {
				now += 1 + rng.IntN(20)/19*rng.IntN(9)
				readings += fmt.Sprintf(";%d,%c,%v,%d.5", now, 'p'+rng.IntN(2), rng.NormFloat64(), rng.IntN(99))
			}
			for range 1 + rng.IntN(40) {
				labels += fmt.Sprintf(";%d,%c,%s", now+5-rng.IntN(120), 'p'+rng.IntN(2), []string{"", "1", "2", "3", "2.5", "900"}[rng.IntN(6)])
			}
			for _, s := range []*stored{whole, sealed} {
				s.readings(readings)
				s.labels(labels)
			}
			if n := rng.IntN(4); n == 0 {
				sealed.restart()
			} else if n == 1 {
				sealed.save()
			}
		}
		if !slices.Equal(sealed.rows, whole.rows) || !slices.Equal(sealed.samples, whole.samples) || sealed.fetches == 0 || len(whole.samples) < 100 {
			t.Fatalf("seed %d, after %d fetches:\n%v, want\n%v", seed, sealed.fetches, sealed.samples, whole.samples)
		}
	}
}

func TestWaitingRowsAreNeitherHeldNorWrittenAgain(t *testing.T) {
	const rows, rounds = 5000, 20
	s, rng := newStored(t, eachSecond("a"), usualSizes), rand.New(rand.NewPCG(1, 1))
	for round := range rounds {
		times, values := make([]float64, rows), make([]float64, rows)
		for i := range times {
			times[i], values[i] = float64(round*rows+i), float64(rng.IntN(10_000))/100
		}
		check(t, s.Readings(must(codec.NewBatch(codec.Floats("t", times), codec.Floats("a", values), codec.Floats("y", values))), time.Time{}))
		s.EndOfFile()
		must(s.Take())
		s.save()
		if held := len(s.Groups[0].Past.Rows); held > rows || len(s.head) > 50*rows || s.Unsaved() > 0 {
			t.Fatalf("after %d rows, %d are in memory, and the head has %d bytes", (round+1)*rows, held, len(s.head))
		}
	}
	if raw := rounds * rows * 3 * 8; s.written > raw/2 || s.fetches > 0 {
		t.Errorf("%d bytes of numbers took %d bytes of parts, and %d fetches", raw, s.written, s.fetches)
	}
	s.restart()
	before := s.written
	s.labels("t,y;3,50")
	s.save()
	if len(s.samples) != 1 || !strings.HasSuffix(s.samples[0], ",50,3,1") || s.written > before {
		t.Errorf("a late label gave %v, and wrote %d bytes of parts", s.samples, s.written-before)
	}
}

func TestPartsGoWhenTheirRowsHaveWaitedLongEnough(t *testing.T) {
	c := eachSecond("a")
	c.Wait = time.Minute
	s := newStored(t, c, tinySizes)
	for at := 0; at < 3000; at += 50 {
		s.count(at, at+50)
		if s.save(); len(s.parts) > 8 {
			t.Fatalf("%d parts are kept for a minute's wait", len(s.parts))
		}
	}
}

func TestAStoppedGroupKeepsOnlyItsOwnRows(t *testing.T) {
	c, sizes := eachSecond("a"), tinySizes
	c.By, c.Wait, sizes.part = "g", time.Minute, 1<<20
	s, text := newStored(t, c, sizes), "t,g,a"
	for at := range 10 {
		text += fmt.Sprintf(";%d,stopped,%d", at, at)
	}
	for at := range 3000 {
		text += fmt.Sprintf(";%d,running,%d", at, at)
	}
	s.readings(text)
	s.save()
	s.restart()
	if kept := len(slices.Concat(slices.Collect(maps.Values(s.parts))...)); kept > s.written/8 {
		t.Errorf("%d of %d bytes are kept", kept, s.written)
	}
	s.labels("t,g,y;2,stopped,7")
	if len(s.samples) != 1 || !strings.HasPrefix(s.samples[0], "2,7,") {
		t.Errorf("the stopped group's label gave %v", s.samples)
	}
}

func TestAModelWithoutATargetKeepsOnlyItsLags(t *testing.T) {
	c := eachSecond("a", 3)
	c.Target = ""
	s := newStored(t, c, tinySizes)
	s.count(0, 500)
	if s.save(); s.written > 0 || len(s.Groups[0].Past.Rows) > 5 {
		t.Errorf("%d bytes were written, and %d rows are kept", s.written, len(s.Groups[0].Past.Rows))
	}
}

func TestALabelWhosePartCannotBeReadIsNotLost(t *testing.T) {
	for name, spoil := range map[string]func(*stored){
		"away": func(s *stored) { s.broken = errors.New("no broker") },
		"damaged": func(s *stored) {
			for name, part := range s.parts {
				s.parts[name] = make([]byte, len(part))
			}
		},
	} {
		s := newStored(t, eachSecond("a", 1), tinySizes)
		s.count(0, 100)
		s.restart()
		parts := maps.Clone(s.parts)
		spoil(s)
		check(t, s.Labels(table("t,y;3,50")))
		s.EndOfFile()
		if _, _, err := s.Save(nil); err == nil || s.Err() == nil {
			t.Fatalf("%s: there is no error", name)
		}
		s.parts, s.broken, s.Joiner = parts, nil, s.start(s.config)
		check(t, s.Load(s.head))
		s.labels("t,y;3,50")
		s.want(s.samples, "3,2,50,3,0")
	}
}

func TestPackingLosesNoBit(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 4))
	odd := []float64{math.NaN(), math.Inf(1), math.Copysign(0, -1), 1e300, 5e-324, gapDigits, -gapDigits / 4, 0.1 + 0.2}
	for range 500 {
		rows, cells, scale := make([]row, 1+rng.IntN(20)), []float64{}, math.Pow10(rng.IntN(9))
		for i := range rows {
			rows[i] = row{Time: int64(rng.Uint64()), Number: int64(i)}
			cells = append(cells, math.Round(rng.NormFloat64()*1e4)/scale, rng.Float64())
		}
		cells[rng.IntN(len(cells))] = odd[rng.IntN(len(odd))]
		back := make([]row, len(rows))
		got := must(unpackRows(packRows(rows, cells), back, 2))
		if !slices.Equal(back, rows) || fmt.Sprint(got) != fmt.Sprint(cells) {
			t.Fatalf("got %v, want %v", got, cells)
		}
	}
}

func TestADelayInTimeFollowsTheClockNotTheRows(t *testing.T) {
	c := eachSecond("a")
	c.Every, c.Recent, c.DelayTime, c.Wait = 0, 1, 10*time.Second, time.Second
	lines := []string{"0,1,10", "1,2,20", "9,3,", "10,4,", "11,5,30", "40,6,"}
	file, live := newStored(t, c, sizes{}), newStored(t, c, tinySizes)
	file.readings("t,a,y;" + strings.Join(lines, ";"))
	for _, line := range lines {
		live.readings("t,a,y;" + line)
		live.restart()
	}
	for _, s := range []*stored{file, live} {
		s.want(s.rows, "1,;2,;3,;4,10;5,20;6,30")
	}
}

func TestSealedRowsCanBeTakenBack(t *testing.T) {
	for last := range int64(40) {
		s := newStored(t, eachSecond("a", 3), tinySizes)
		s.count(0, 40)
		s.restart()
		g := s.Groups[0]
		s.dropAfter(g, last*1e6)
		if got := s.appendNewest(nil, g); g.Past.made() != last+1 || got[0] != float64(last) || last >= 3 && got[1] != float64(last-3) {
			t.Errorf("up to %d, there are %d rows, and the newest is %v", last, g.Past.made(), got)
		}
	}
}
