package input

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/series"
)

// samplesOf reads a history whose lines are parted by semicolons, and returns the features' names and then each sample, or the error.
func samplesOf(t *testing.T, settings series.Settings, target, readings, labels string) string {
	t.Helper()
	source := func(name, text string) Source {
		if text == "" {
			return Source{}
		}
		return Source{Path: save(t, name, strings.ReplaceAll(text, ";", "\n")+"\n")}
	}
	spec, config := model.Spec{Method: model.OLS, Target: target}, series.Config{Settings: settings}
	rows, known, err := source("readings.csv", readings).ReadHistory(t.Context(), source("labels.csv", labels), &spec, &config, feedback.Discard)
	if err != nil {
		return err.Error()
	}
	config = spec.WithColumns(config)
	j := series.New(config, series.Options{Inline: known == nil, History: true})
	if known != nil {
		err = j.Labels(known)
	}
	if err == nil {
		err = j.Readings(rows, time.Time{})
	}
	if err != nil {
		return err.Error()
	}
	j.End()
	out, err := j.Take()
	if err != nil {
		t.Fatal(err)
	}
	return strings.Join(spec.Features, ",") + ": " + spell(out.Samples, slices.Concat(spec.Features, config.Derived(), []string{target}))
}

func spell(b *codec.Batch, names []string) string {
	var lines []string
	for i := range b.Rows() {
		var cells []string
		for _, name := range names {
			c, _ := b.Column(name)
			cells = append(cells, string(c.AppendText(nil, i)))
		}
		lines = append(lines, strings.Join(cells, ","))
	}
	return strings.Join(lines, ";")
}

func wantSamples(t *testing.T, got, want string) {
	t.Helper()
	if part, isError := strings.CutPrefix(want, "!"); got != want && (!isError || !strings.Contains(got, part)) {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestBadQualityIsAGap(t *testing.T) {
	for _, c := range [][3]string{
		{"quality", "Good", "Bad"}, {"Quality", "GOOD_LOCAL_OVERRIDE", "Uncertain_LastUsableValue"}, {"OPC Quality", "192", "0"}, {"QualityCode", "216", "68"},
		{"StatusCode", "0", "2147483648"}, {"status", "0x00000000", "0x40900000"}, {"Status", "Good", "Bad"}, {"is_good", "true", "false"},
		{"Questionable", "False", "True"}, {"quality", "1", "0"}, {"quality", "0", "1"}, {"qc", "ok", "Comm Fail"},
	} {
		t.Run(strings.Join(c[:], " "), func(t *testing.T) {
			fill := strings.NewReplacer("Q", c[0], "G", c[1], "B", c[2]).Replace
			long, wide := series.Settings{Time: "t", Tags: []string{"tag", "v"}}, series.Settings{Time: "t"}
			wantSamples(t, samplesOf(t, long, "y", fill("t,tag,v,Q;1,a,1,G;1,b,2,G;1,y,3,G;2,a,9,B;2,b,5,G;2,y,6,G;3,a,7,G;3,b,8,G;3,y,9,B"), ""), "a,b: 1,2,3;,5,6")
			wantSamples(t, samplesOf(t, wide, "y", fill("t,a,a_Q,b,y;1,1,G,2,3;2,9,B,5,6;3,7,G,8,9"), ""), "a,b: 1,2,3;,5,6;7,8,9")
			wantSamples(t, samplesOf(t, wide, "y", fill("t,a,y,Q;1,1,3,G;2,9,6,B;3,7,9,G"), ""), "a: 1,3;7,9")
			wantSamples(t, samplesOf(t, wide, "y", "t,a;1,1;2,4;3,7", fill("t,y,Q;1,3,G;2,6,B;3,9,G")), "a: 1,3;7,9")
		})
	}
}

func TestWhatIsNoQuality(t *testing.T) {
	for _, c := range []struct{ quality, target, table, want string }{
		{"", "y", "t,quality,y;1,5,1;2,7,2", "quality: 5,1;7,2"},
		{"", "y", "t,quality,y;1,0.93,1;2,1,2", "quality: 0.93,1;1,2"},
		{"", "quality", "t,a,quality;1,5,1;2,7,0;3,8,1", "a: 5,1;7,0;8,1"},
		{"", "y", "t,pump,pump_status,y;1,5,1,1;2,7,0,2", "pump,pump_status: 5,1,1;7,0,2"},
		{"", "y", "t,a,air_quality,y;1,5,192,1;2,7,0,2", "a,air_quality: 5,192,1;7,0,2"},
		{"", "y", "t,a,status,y;1,5,OK,1;2,7,Fault,2;3,8,OK,3", "a: 5,1;7,2;8,3"},
		{"", "y", "t,a,quality,y;1,5,pass,1;2,7,fail,2;3,8,pass,3", "a: 5,1;7,2;8,3"},
		{"none", "y", "t,a,quality,y;1,5,192,1;2,7,0,2", "a,quality: 5,192,1;7,0,2"},
		{"health", "y", "t,a,Health,y;1,5,192,1;2,7,0,2", "a: 5,1"},
		{"health", "y", "t,a,y;1,5,1", `!no column "health"`},
	} {
		wantSamples(t, samplesOf(t, series.Settings{Time: "t", Quality: c.quality}, c.target, c.table, ""), c.want)
	}
}

func TestAReportedOutageIsNoBadRow(t *testing.T) {
	wantSamples(t, samplesOf(t, series.Settings{Time: "t"}, "y", "t,a,y;1,1,2;2,I/O Timeout,3;3,4,Bad;4,5,6", ""), "a: 1,2;,3;5,6")
	long := series.Settings{Time: "t", Tags: []string{"tag", "v"}}
	wantSamples(t, samplesOf(t, long, "y", "t,tag,v;1,a,1;1,y,2;2,a,unavailable;3,a,Bad Input;4,a,5;4,y,6", ""), "a: 1,2;5,6")
	wantSamples(t, samplesOf(t, long, "y", "t,tag,v;1,a,1;1,y,2;2,a,1;3,a,seven", ""), "!is not a number")
}

func TestDateAndTimeInTwoColumns(t *testing.T) {
	for _, name := range []string{"Date", "time", "Date,Time", "Time,Date"} {
		for _, clocks := range [][]any{{"23:00:00", "00:00:00", "01:00:00"}, {"11:00 PM", "12:00 AM", "1:00 AM"}, {"23.00.00", "00.00.00", "01.00.00"}} {
			readings := fmt.Sprintf("Date,Time,a;2026-03-03,%[3]s,3;2026-03-03,%[2]s,2;2026-03-02,%[1]s,1", clocks...)
			for _, labels := range []string{"sampled,y;2026-03-03 00:10,20;2026-03-03 01:00,30", "Date,Time,y;2026-03-03,0:10,20;2026-03-03,1:00,30"} {
				wantSamples(t, samplesOf(t, series.Settings{Time: name, Lags: []int{1}}, "y", readings, labels), "a: 2,1,20;3,2,30")
			}
		}
	}
	wantSamples(t, samplesOf(t, series.Settings{Time: "Time"}, "y", "Time,a,y;08:00,1,2", ""), "!only times of day")
}

func TestTagsWithTimesOfTheirOwn(t *testing.T) {
	for _, header := range []string{"a Time,a,y Time,y", "Time,a,Time.1,y", "when,a,sampled,y"} {
		settings := series.Settings{Time: strings.Split(header, ",")[0]}
		wantSamples(t, samplesOf(t, settings, "y", header+";2026-03-02 08:00,1,2026-03-02 08:00,2", ""), "a: 1,2")
		wantSamples(t, samplesOf(t, settings, "y", header+";2026-03-02 08:00,1,2026-03-02 08:03,2", ""), "!time columns of their own")
	}
	wantSamples(t, samplesOf(t, series.Settings{Time: "t"}, "y", "t,a,y,stored;2026-03-02 08:00,1,2,2026-03-02 08:03", ""), "a: 1,2")
}

func TestOffsetsBesideLocalTimes(t *testing.T) {
	const utc, local = "t,a,y;2026-07-02T06:00:00Z,1,5;2026-07-02T08:00:00Z,2,6", "t,a,y;2026-07-02 08:00,1,5;2026-07-02 10:00,2,6"
	for _, files := range [][2]string{{utc, local}, {local, utc}, {"t,a,y;2026-07-02T08:00:00+02:00,1,5;2026-07-02 10:00,2,6", ""}} {
		wantSamples(t, samplesOf(t, series.Settings{Time: "t"}, "y", files[0], files[1]), "!offset from UTC")
		wantSamples(t, samplesOf(t, series.Settings{Time: "t", Timezone: "Europe/Berlin"}, "y", files[0], files[1]), "a: 1,5;2,6")
	}
}

func TestTheEndOfSummerTime(t *testing.T) {
	day := func(header, lines string, newestFirst bool) string {
		all := strings.Fields(lines)
		if newestFirst {
			slices.Reverse(all)
		}
		return header + ";2026-10-25 " + strings.Join(all, ";2026-10-25 ")
	}
	for _, zone := range []string{"", "Europe/Berlin"} {
		for _, newestFirst := range []bool{false, true} {
			settings := series.Settings{Time: "t", Timezone: zone, Lags: []int{1}, Every: 30 * time.Minute}
			readings := day("t,a", "01:00,0 01:30,1 02:00,2 02:30,3 02:00,4 02:30,5 03:00,6 03:30,7", newestFirst)
			wantSamples(t, samplesOf(t, settings, "y", readings, day("t,y", "01:40,10 02:40,30 02:10,40 03:10,60", newestFirst)), "a: 1,0,10;3,2,30;4,3,40;6,5,60")
			wantSamples(t, samplesOf(t, settings, "y", readings, day("t,y", "01:40,10 03:10,60", newestFirst)), "a: 1,0,10;6,5,60")
		}
	}
}

func TestAWorkbooksDateAndTime(t *testing.T) {
	book, path := excelize.NewFile(), save(t, "log.xlsx", "")
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	for i, row := range [][]any{{"Date", "Time", "a", "y"}, {46083, 0.375, 2, 4}, {46083, 0.25, 1, 2}} {
		check(book.SetSheetRow("Sheet1", fmt.Sprint("A", i+1), &row))
	}
	for column, format := range map[string]int{"A": 14, "B": 21} {
		style, err := book.NewStyle(&excelize.Style{NumFmt: format})
		check(err)
		check(book.SetCellStyle("Sheet1", column+"2", column+"3", style))
	}
	check(book.SaveAs(path))
	spec, config := model.Spec{Method: model.OLS, Target: "y"}, series.Config{Settings: series.Settings{Time: "Time"}}
	rows, _, err := Source{Path: path}.ReadHistory(t.Context(), Source{}, &spec, &config, feedback.Discard)
	check(err)
	if pace, err := config.MeasurePace(rows); err != nil || pace != 3*time.Hour {
		t.Errorf("the lines are %v apart (%v), want 3h", pace, err)
	}
}

func TestAFramesQualityIsNoFeature(t *testing.T) {
	spec, config := model.Spec{Method: model.OLS, Target: "y", Features: []string{"a", "quality"}}, series.Config{Settings: series.Settings{Time: "t"}}
	frame := Source{Path: "X"}
	frame.Options.Content = []byte("t,a,quality,y\n1,1,true,2\n2,9,false,3\n3,2,true,4\n")
	if _, _, err := frame.ReadHistory(t.Context(), Source{}, &spec, &config, feedback.Discard); err != nil || !slices.Equal(spec.Features, []string{"a"}) {
		t.Errorf("the features are %q (%v)", spec.Features, err)
	}
}
