package output

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/table/message"
)

// readKeyed returns the cells of a CSV file that are not empty.
func readKeyed(t *testing.T, path string) (rows []map[string]string) {
	text, _ := os.ReadFile(path)
	lines, err := csv.NewReader(strings.NewReader(string(text))).ReadAll()
	if err != nil {
		t.Fatalf("%v in\n%s", err, text)
	}
	for i := 1; i < len(lines); i++ {
		row := map[string]string{}
		for j, cell := range lines[i] {
			if key := lines[0][j]; cell != "" && key != message.ExtraColumn {
				row[key] = cell
			} else if cell != "" && json.Unmarshal([]byte(cell), &row) != nil {
				t.Fatalf("%s is no object of strings", cell)
			}
		}
		rows = append(rows, row)
	}
	return rows
}

func TestEveryKeyIsKeptThroughKillsAndRotations(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("an open file cannot be renamed")
	}
	for seed := range uint64(*rotationSeeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			must := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			rng := rand.New(rand.NewPCG(seed, 2))
			var want, got []map[string]string
			messages := make([][]byte, 20)
			for i := range messages {
				from := len(want)
				for range 1 + rng.IntN([]int{2, 30}[seed%2]) {
					want = append(want, map[string]string{"x": fmt.Sprint(len(want)), fmt.Sprint("k", rng.IntN(1+i*i*int(seed%3))): "two\n\"lines\""})
				}
				messages[i], _ = json.Marshal(want[from:])
			}
			path, dir := filepath.Join(t.TempDir(), "out.csv"), t.TempDir()
			var f *Resumable
			var checkpoint *State
			var files []string
			next, saved := 0, 0
			save := func() {
				state, err := f.Save()
				must(err)
				checkpoint, saved = &state, next
			}
			start := func() {
				var err error
				f, err = NewResumable(ResumableConfig{Target: Target{Path: path}, Endless: true}, dir, feedback.Reporter{Log: slog.New(slog.DiscardHandler)})
				must(err)
				must(f.Restore(t.Context(), checkpoint, 0))
				next, f.file.grace = saved, 0
			}
			start()
			save()
			for next < len(messages) {
				rows, _, err := message.Layout{Features: []string{"x"}}.Reader(message.Queries).Decode(message.Message{Payload: messages[next]})
				must(err)
				rows, err = f.Align(rows, true)
				must(err)
				must(f.Write(rows))
				next++
				if rng.IntN(6) == 0 {
					files = append(files, fmt.Sprint(path, ".", len(files)))
					must(os.Rename(path, files[len(files)-1]))
					must(os.WriteFile(path, nil, 0o666))
				}
				switch rng.IntN(9) {
				case 0, 1, 2:
					save()
				case 3: // killed before the copy is renamed
					if len(f.file.ahead) == 0 {
						_, err := f.prepareWidening(append(slices.Clip(f.state.Columns), "never"))
						must(err)
					}
					fallthrough
				case 4:
					f.Close()
					start()
				}
			}
			f.Close()
			for _, name := range append(files, path) {
				got = append(got, readKeyed(t, name)...)
			}
			if !reflect.DeepEqual(got, want) {
				t.Errorf("got %d rows for %d:\n%.900v\n%.900v", len(got), len(want), fmt.Sprint(got), fmt.Sprint(want))
			}
		})
	}
}
