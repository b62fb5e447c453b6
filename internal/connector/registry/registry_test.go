package registry

import (
	"strings"
	"testing"

	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/table/output"
)

func TestDestinationsAreNamedAndChecked(t *testing.T) {
	for _, c := range []struct{ out, table, name, problem string }{
		{"", "", "default", ""},
		{"out.csv", "", "default", ""},
		{"mqtts://unused/a", "", "mqtt", ""},
		{"nats://unused/a", "", "nats", ""},
		{"postgresql://unused/db", "t", "postgres", ""},
		{"out.csv", "t", "default", "--table and"},
		{"nats://unused/a", "t", "nats", "--table and"},
		{"postgres://unused/db", "", "postgres", "--table and"},
		{"postgres://unused/db", "a.", "postgres", "--table takes"},
		{"nats://unused/a.*", "", "nats", "wildcard"},
		{"s3://unused/a", "", "default", "not supported"},
	} {
		d := Destination{Out: output.Target{Path: c.out}, Table: c.table}
		_, err := d.New(t.TempDir(), feedback.Discard)
		if d.DefaultName() != c.name || (err != nil) != (c.problem != "") || err != nil && (!setting.IsInvalid(err) || !strings.Contains(setting.WithFlags(err), c.problem)) {
			t.Errorf("%+v: got %q and %v", c, d.DefaultName(), err)
		}
	}
}
