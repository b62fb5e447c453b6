package fit

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/model/classify"
	"github.com/kernflow/kernflow/numerics"
)

func TestAConfigIsReadFromJSON(t *testing.T) {
	for text, want := range map[string]Config{
		`{"method": "lwlr", "features": ["x"], "target": "y", "interval": 0.9, "lwlr": {"window": 50}, "tune": {"cv": "time"}}`: {
			Spec: model.Spec{Method: model.LWLR, Features: []string{"x"}, Target: "y", Interval: 0.9},
			LWLR: numerics.LWLRConfig{Window: 50}, Tune: numerics.TuneConfig{Validation: numerics.Forward},
		},
		`{"method": "kpca", "label": "l", "kpca": {"kernel": "tanh", "coef0": 0}, "classifier": {"kind": "nb"}}`: {
			Spec: model.Spec{Method: model.KPCA, Label: "l"},
			KPCA: numerics.KPCAConfig{Kernel: numerics.KernelTanh, Coef0: new(0.0)}, Classifier: classify.Config{Kind: classify.NaiveBayes},
		},
	} {
		var got Config
		if err := json.Unmarshal([]byte(text), &got); err != nil || got.Check() != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s gives %+v (%v, %v)", text, got, err, got.Check())
		}
	}
}
