package series

import (
	"testing"
	"time"

	"github.com/kernflow/kernflow/codec"
)

func TestAFeedIsWrittenAlikeButNeedNotBeLikeTheHistory(t *testing.T) {
	const local, offset = "2026-07-01 10:00:00", "2026-07-01T10:00:00+02:00"
	type message struct {
		labels bool
		time   string
		taken  bool
	}
	for name, c := range map[string]struct {
		history  Notation
		features []string
		feed     []message
	}{
		"offsets after a local history": {Local, []string{"a"}, []message{{false, offset, true}, {true, offset, true}, {true, local, false}}},
		"labels first, as from a file":  {Local, []string{"a"}, []message{{true, offset, false}, {true, local, true}, {false, offset, false}}},
		"a stray first reading":         {Local, []string{"a"}, []message{{false, offset, true}, {false, local, true}, {false, offset, false}}},
		"local labels after offsets":    {WithOffset, []string{"a"}, []message{{true, local, false}, {false, offset, true}, {true, local, false}}},
		"the time as a feature":         {Local, []string{"a", "t"}, []message{{false, offset, false}, {false, local, true}}},
	} {
		j := New(Config{Settings: Settings{Time: "t"}, Features: c.features, Target: "y", Notation: c.history}, Options{})
		for i, m := range c.feed {
			b, err := codec.NewBatch(codec.Strings("t", []string{m.time}, nil), codec.Floats("a", []float64{1}), codec.Floats("y", []float64{1}))
			if err != nil {
				t.Fatal(err)
			}
			if m.labels {
				err = j.Labels(b)
			} else {
				err = j.Readings(b, time.Time{})
			}
			if (err == nil) != m.taken {
				t.Errorf("%s: message %d gives the error %v", name, i+1, err)
			}
		}
	}
}
