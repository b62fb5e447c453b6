package setting

import (
	"bytes"
	"encoding/json"
	"math"
	"reflect"
	"testing"
	"time"
)

type inner struct {
	ClearAfter *int
	Wait       Duration `nonzero:""`
}

type example struct {
	inner
	Samples string  `file:"" required:""`
	Width   float64 `xor:"width" nonzero:""`
	Span    float64 `xor:"width"`
	Scale   string  `enum:"z,none" default:"z"`
	SVMC    float64 `name:"svm-c"`
	Missing []string
	Bias    bool
	Delay   int    `default:"1" needs:"bias"`
	Token   string `env:"SETTING_TEST_TOKEN"`
	Grace   time.Duration
	Lines   uint8
}

func decode(t *testing.T, text string) (values map[string]any) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &values); err != nil {
		t.Fatal(err)
	}
	return values
}

func TestFillTakesJSONAndTheCommandLinesText(t *testing.T) {
	t.Setenv("SETTING_TEST_TOKEN", "secret")
	want := example{
		inner: inner{new(0), Duration(48 * time.Hour)}, Samples: "a.csv", Span: 0.5, Scale: "z", SVMC: math.Inf(1),
		Missing: []string{"-999", "a,b"}, Bias: true, Delay: 3000000, Token: "secret", Grace: time.Minute,
	}
	stored, err := json.Marshal(Values(want))
	if err != nil || bytes.Contains(stored, []byte("a.csv")) {
		t.Fatalf("stored %s, %v", stored, err)
	}
	for _, text := range []string{
		`{"clear-after":0,"wait":"2d","span":0.5,"width":null,"svm-c":"inf","missing":[-999,"a,b"],"bias":true,"delay":3000000,"grace":"1m"}`,
		`{"clear-after":"0","wait":"48h","span":"0.5","svm-c":"inf","missing":"-999,a\\,b","bias":"yes","delay":"3000000","grace":"60s"}`,
		string(stored),
	} {
		values := decode(t, text)
		values["samples"] = "a.csv"
		var got example
		if err := Fill(&got, values); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s gives %+v, %v", text, got, err)
		}
	}
}

func TestFillNamesTheSettingAtFault(t *testing.T) {
	for text, want := range map[string]string{
		`"samples":null`:     "--samples is missing",
		`"spam":1`:           "there is no setting --spam",
		`"width":1,"span":1`: "--width and --span cannot be used together",
		`"width":0`:          "--width is 0; it must be above 0",
		`"width":true`:       `--width is "true"; it must be a number`,
		`"width":[1,2]`:      `--width is "1,2"; it must be a number`,
		`"scale":"big"`:      `--scale is "big"; it must be one of z, none`,
		`"clear-after":1.5`:  `--clear-after is "1.5"; it must be a whole number`,
		`"lines":256`:        `--lines is "256"; it must be a whole number from 0 to 255`,
		`"delay":2`:          "--delay has no effect without --bias",
		`"wait":"soon"`:      `--wait: "soon" is not a length of time like 30s, 5m, 2h or 7d`,
	} {
		if err := Fill(&example{}, decode(t, `{"samples":"a.csv",`+text+"}")); !IsInvalid(err) || WithFlags(err) != want {
			t.Errorf("%s gives %v, want %s", text, err, want)
		}
	}
}
