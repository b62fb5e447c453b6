package e2e

import (
	"encoding/json"
	"math"
	"testing"
)

// The expected accuracies are scikit-learn's, for the SVM after the pseudo-Cauchy kernel.
func TestTheGeneSetsUnderBothProtocols(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	t.Parallel()
	for set, want := range map[string][3]float64{
		"breast_a": {90.8, 82.4, 88.7}, "leukemia_stjude": {97.9, 65.0, 97.7}, "lung": {95.0, 70.6, 92.7}, "multi_a": {97.2, 32.5, 94.5},
	} {
		accuracy := func(flags ...string) float64 {
			var report struct{ Results []struct{ Accuracy float64 } }
			text := kernflow(t, append([]string{
				"study", "--samples", dataset(t, "genes/"+set+".csv.gz"), "--label", "label", "--kernel", "pseudo-cauchy", "--classifier", "svm", "--json",
			}, flags...)...)
			if err := json.Unmarshal([]byte(text), &report); err != nil {
				t.Fatal(err)
			}
			return 100 * report.Results[0].Accuracy
		}
		paper, collapsed, tuned := accuracy("--gamma=1", "--protocol=paper"), accuracy("--gamma=1", "--repeats=1"), accuracy("--repeats=1")
		// The nested references are best grid points on other folds, and a collapsed model's accuracy swings by 14 points between folds.
		if math.Abs(paper-want[0]) > 2.5 || math.Abs(collapsed-want[1]) > 12 || collapsed > paper-4 || tuned < want[2]-4 {
			t.Errorf("%s: paper %.1f, nested at gamma 1 %.1f, tuned %.1f; want about %v", set, paper, collapsed, tuned, want)
		}
	}
}
