package series

import (
	"testing"
	"time"

	"github.com/kernflow/kernflow/internal/model/drift"
)

func TestAPushKeepsWhatIsStillTrue(t *testing.T) {
	with := func(c Config, change func(*Config)) Config {
		change(&c)
		return c
	}
	before := with(eachSecond("a,b", 1), func(c *Config) { c.Delay = 3 })
	// Before the push, row 10 has learned its label, that of row 58 waits out the delay, and that of 60 has no row yet.
	for name, test := range map[string]struct {
		config                Config
		labels, rows, samples string
	}{
		"the same": {before, "t,y;10,4;40,5", "60,-60,59,-59;61,-61,60,-60;62,-62,61,-61",
			"58,-58,57,-57,2,58,0;60,-60,59,-59,3,60,0;10,-10,9,-9,4,10,1;40,-40,39,-39,5,40,0"},
		"longer lags": {eachSecond("b", 30), "t,y;40,5", "-60,-30;-61,-31;-62,-32", "-58,-28,2,58,0;-60,-30,3,60,0;-40,-10,5,40,0"},
		"a new feature": {eachSecond("c,a", 1), "t,y;40,5", "7,60,,59;7,61,7,60;7,62,7,61",
			",58,,57,2,58,0;7,60,,59,3,60,0;,40,,39,5,40,0"},
		"recent labels": {with(eachSecond("a"), func(c *Config) { c.Recent = 2 }), "t,y;5,4;40,5", "60,2,1;61,3,2;62,3,2",
			"58,1,,2,58,0;60,2,1,3,60,0;5,,,4,5,0;40,1,,5,40,0"},
		"another target": {with(eachSecond("a"), func(c *Config) { c.Target, c.Recent = "z", 1 }), "t,z;10,1", "60,;61,;62,", "10,,1,10,0"},
		"a longer step": {with(eachSecond("a", 2), func(c *Config) { c.Every = 2 * time.Second }), "t,y;41,5", "60,56;62,58",
			"58,54,2,58,0;60,56,3,60,0;40,36,5,40,0"},
		"no step":      {with(eachSecond("a", 1), func(c *Config) { c.Every = 0 }), "t,y;40,5", "60,;61,60;62,61", "60,,3,60,0"},
		"another zone": {with(eachSecond("a", 1), func(c *Config) { c.Timezone = "UTC" }), "t,y;40,5", "60,;61,60;62,61", ""},
	} {
		t.Run(name, func(t *testing.T) {
			for _, sizes := range []sizes{{}, tinySizes} {
				s := newStored(t, before, sizes)
				s.labels("t,y;10,1;58,2;60,3")
				s.count(0, 60)
				s.restart()
				s.push(test.config)
				s.restart()
				s.readings("t,a,b,c;60,60,-60,7;61,61,-61,7;62,62,-62,7")
				s.labels(test.labels)
				s.want(s.rows, test.rows)
				s.want(s.samples, test.samples)
			}
		})
	}
}

func TestAPushWithANewGroupKeepsTheOthers(t *testing.T) {
	c := eachSecond("a,kind", 1)
	c.By, c.Categories, c.Groups = "g", []string{"kind"}, map[string]drift.Range{"old": {}}
	s := newStored(t, c, tinySizes)
	s.readings("t,g,a,kind;0,old,1,red;1,old,2,blue")
	c.Groups = map[string]drift.Range{"old": {}, "new": {}}
	s.push(c)
	s.readings("t,g,a,kind;2,old,3,green")
	s.readings("t,g,a,kind;2,new,4,red")
	s.labels("t,g,y;1,old,9")
	s.want(s.rows, "3,green,2,blue;4,red,,")
	s.want(s.samples, "2,blue,1,red,9,1,0")
}
