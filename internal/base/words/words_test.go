package words

import (
	"strings"
	"testing"
)

func TestWording(t *testing.T) {
	for _, c := range [][2]string{
		{Count(999), "999"},
		{Count(1234567), "1,234,567"},
		{Count(-123456), "-123,456"},
		{Plural(1, "row"), "1 row"},
		{Plural(2000, "batch"), "2,000 batches"},
		{SomeOf(strings.Split("abcdefghijklm", "")), "a, b, c, d, e, f, g, h, i, j and 3 more"},
		{Printable("é\x1b[2J\n"), `é\x1b[2J\n`},
		{WithoutSecrets("no answer from mqtt://ann:p@ss@gateway/a"), "no answer from mqtt://gateway/a"},
		{WithoutSecrets("postgres://db/plant?password=secret&sslmode=require"), "postgres://db/plant?password=&sslmode=require"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func TestAURLIsToldFromAPath(t *testing.T) {
	for text, want := range map[string]bool{"nats://bus/a": true, "mqtt:/ann:secret@gateway": true, `C:\data.csv`: false, "nats/rows.csv": false} {
		if IsURL(text) != want {
			t.Errorf("IsURL(%q) is not %v", text, want)
		}
	}
}
