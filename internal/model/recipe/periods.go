package recipe

import (
	"math"
	"strconv"
	"strings"

	"github.com/kernflow/kernflow/internal/base/setting"
)

// Cycles names the features that go round, for every method.
type Cycles struct {
	Periodic []string `placeholder:"A=N,B=N" help:"Features that go round, each with its period, such as hour=24,wind=360. Their ends then meet."`
}

// Periods returns each feature's, or nil if there are none.
func (c Cycles) Periods() (periods map[string]float64, err error) {
	for _, text := range c.Periodic {
		at := strings.LastIndexByte(text, '=')
		if at <= 0 {
			return nil, setting.Invalidf("{periodic} has %q; give a feature and its period, such as hour=24", text)
		}
		name := strings.TrimSpace(text[:at])
		period, err := strconv.ParseFloat(strings.TrimSpace(text[at+1:]), 64)
		if err != nil || !(period > 0) || math.IsInf(period, 0) {
			return nil, setting.Invalidf("{periodic} has %q; a period is a number above 0, such as hour=24", text)
		} else if periods[name] > 0 {
			return nil, setting.Invalidf("{periodic} names %q twice", name)
		} else if periods == nil {
			periods = map[string]float64{}
		}
		periods[name] = period
	}
	return periods, nil
}
