package series

import (
	"testing"

	"github.com/kernflow/kernflow/internal/model/column"
)

func TestTheRulesMakeGapsInWideReadingsAndLabels(t *testing.T) {
	f := newFeed(t, Config{
		Rules:    column.Rules{Missing: []string{"-999", "Bad"}, NotMissing: []string{"NA"}},
		Settings: Settings{Time: "t"}, Features: []string{"x", "c"}, Categories: []string{"c"}, Target: "y", Elapsed: true,
	})
	f.readings("t,x,c;1,-999.0,NA;2,5,Bad;3,6,null")
	f.readings("t,x,c;4,Bad,u;5,7,-999")
	f.labels("t,y;1,-999;2,Bad;3,8")
	f.want("rows", f.rows, "1,,NA;2,5,;3,6,;4,,u;5,7,")
	f.want("samples", f.samples, "6,,8,0")
}

func TestTheRulesMakeGapsInLongReadings(t *testing.T) {
	f := newFeed(t, Config{
		Rules:    column.Rules{Missing: []string{"-999", "Bad"}},
		Settings: Settings{Time: "t", Tags: []string{"tag", "value"}}, Features: []string{"x", "c"}, Categories: []string{"c"}, Elapsed: true,
	})
	f.readings("t,tag,value;1,x,1;1,c,u;2,x,-999;2,c,u;3,x,Bad;3,c,v;4,x,4;4,c,Bad;5,x,5;5,c,u")
	f.want("rows", f.rows, "1,1,u;2,,u;3,,v;4,4,;5,5,u")
}
