package recipe

import (
	"slices"

	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/model/classify"
)

// KPCA has the settings of kernel PCA.
type KPCA struct {
	Sampling
	Passing
	Label  string `placeholder:"COLUMN" help:"Column with each row's class. It is no feature."`
	Kernel string `enum:",gaussian,rbf,exponential,pseudo-cauchy,polynomial,tanh,linear" default:"" placeholder:"NAME" help:"gaussian (default; also rbf), exponential, pseudo-cauchy, polynomial, tanh or linear."`
	KernelShape
	Landmarks int `nonzero:"" placeholder:"M" help:"Approximate through M of the samples, such as 1000, in memory that does not grow with the rest."`

	Reconstruct bool `help:"Add expected_FEATURE: each row mapped back from its scores, which removes noise."`

	Monitor    bool    `group:"Monitoring" help:"Add t2, spe, alarm and suspects for each row by itself. The method monitor does more."`
	Calibrate  string  `file:"" group:"Monitoring" placeholder:"FILE" help:"Normal rows that set the limits. Default: held-out blocks of the samples."`
	Confidence float64 `nonzero:"" group:"Monitoring" placeholder:"F" help:"Share of normal rows within each limit (default 0.99)."`

	Classifier string `enum:",svm,knn,nb" default:"" placeholder:"svm|knn|nb" help:"Learn --label from the scores, and add class."`
	Classifying
	Series
}

// Method returns "kpca".
func (KPCA) Method() string { return "kpca" }

// Inputs names the samples and the rows that set the limits.
func (s KPCA) Inputs() Inputs {
	return Inputs{Samples: s.Samples, Classes: s.CLS, Calibration: s.Calibrate, Gaps: s.Gaps}
}

// KernelShape is what a study chooses for each kernel.
type KernelShape struct {
	Components int      `nonzero:"" xor:"size" placeholder:"N" help:"Components to keep (default 2, or for a monitor 99% of the variance)."`
	Variance   float64  `nonzero:"" xor:"size" placeholder:"F" help:"Instead keep the fewest components with this share of the variance."`
	Gamma      float64  `nonzero:"" placeholder:"G" help:"The kernel's scale. Default: from the median distance, or 1/features for polynomial and tanh."`
	Power      float64  `nonzero:"" placeholder:"P" help:"Exponent of the pseudo-cauchy kernel, above 0 and up to 2 (default 1)."`
	Degree     int      `nonzero:"" placeholder:"N" help:"Degree of the polynomial kernel (default 2)."`
	Coef0      *float64 `name:"coef0" placeholder:"C" help:"Constant of the polynomial and tanh kernels (default 1)."`
}

// Classifying has the classifiers' own settings.
type Classifying struct {
	SVMKernel string  `name:"svm-kernel" enum:",rbf,linear" default:"" group:"Classifying" placeholder:"rbf|linear" help:"The SVM's kernel (default rbf)."`
	SVMC      float64 `nonzero:"" name:"svm-c" group:"Classifying" placeholder:"C" help:"The SVM's cost of a row inside the margin (default 1)."`
	SVMGamma  float64 `nonzero:"" name:"svm-gamma" group:"Classifying" placeholder:"G" help:"Scale of the SVM's rbf kernel (default 1/inputs)."`
	Neighbors int     `nonzero:"" group:"Classifying" placeholder:"K" help:"Neighbours that vote in KNN (default 5)."`
}

// CheckUsedBy refuses the settings that none of some classifiers would get.
func (f Classifying) CheckUsedBy(kinds ...string) error {
	switch {
	case (f.SVMKernel != "" || f.SVMC != 0 || f.SVMGamma != 0) && !slices.Contains(kinds, classify.SVM):
		return setting.Invalidf("{svm-kernel}, {svm-c} and {svm-gamma} need {classifier} svm")
	case f.Neighbors != 0 && !slices.Contains(kinds, classify.KNN):
		return setting.Invalidf("{neighbors} needs {classifier} knn")
	}
	return nil
}

// Only returns the settings that belong to one classifier.
func (f Classifying) Only(kind string) (own Classifying) {
	switch kind {
	case classify.SVM:
		own.SVMKernel, own.SVMC, own.SVMGamma = f.SVMKernel, f.SVMC, f.SVMGamma
	case classify.KNN:
		own.Neighbors = f.Neighbors
	}
	return own
}

// ConfigFor returns the config of one classifier.
func (f Classifying) ConfigFor(kind string) classify.Config {
	own := f.Only(kind)
	return classify.Config{Kind: kind, Linear: own.SVMKernel == "linear", C: own.SVMC, Gamma: own.SVMGamma, Neighbors: own.Neighbors}
}
