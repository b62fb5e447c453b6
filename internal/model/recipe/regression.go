package recipe

// Regression says what LWLR and OLS learn.
type Regression struct {
	Sampling
	Target    string    `required:"" placeholder:"COLUMN" help:"Column to predict, or several such as a,b, whose results are a_prediction and so on."`
	Weight    string    `placeholder:"COLUMN" help:"Column with each sample's weight, 0 or more."`
	Window    int       `nonzero:"" placeholder:"N" help:"Use only the newest N samples, also as live samples arrive. Default: all, but a tuned LWLR with --time chooses."`
	Interval  float64   `nonzero:"" placeholder:"F" help:"Add std_error, and the lower and upper bounds that hold this share of new observations, such as 0.95. A backtest reports how often they held (default 0.95)."`
	Quantiles []float64 `placeholder:"F,F" help:"Add q0.05 and so on: for each share, such as 0.05,0.5,0.95, the target below which that share of new observations lie."`
	Explain   bool      `help:"Add baseline and effect_FEATURE, which add up to the prediction, and similar, the ids or times of the three nearest samples. The model then holds all samples."`
	Series
	Labelling
}

// OLS has the settings of ordinary least squares.
type OLS struct {
	Regression
	Passing
	Slopes bool    `help:"Add each feature's slope, in its own units."`
	Band   float64 `nonzero:"" placeholder:"F" help:"Add band_lower and band_upper, which hold the true curve with this confidence, such as 0.95."`
}

// Local shapes LWLR's fit around each query.
type Local struct {
	Family    string   `enum:",gaussian,binomial,poisson" default:"" placeholder:"NAME" help:"Kind of target: gaussian for amounts, binomial for yes or no, poisson for counts. Default: binomial for two words, or without a width for only 0 and 1; else gaussian."`
	Bandwidth float64  `nonzero:"" xor:"width" placeholder:"H" help:"Width of the kernel, in scaled units. Default: a width is chosen by --cv."`
	Neighbors int      `nonzero:"" xor:"width" placeholder:"K" help:"Instead let the width reach each query's K-th nearest sample."`
	Span      float64  `nonzero:"" xor:"width" placeholder:"F" help:"Instead let K be this share of the samples, as in R's loess."`
	CV        string   `xor:"width" name:"cv" placeholder:"loo|time" help:"Choose the width and ridge by leaving out one sample at a time (loo), or by predicting later samples from earlier ones (time). Default: time with --time, else loo."`
	Kernel    string   `enum:",gaussian,exponential,sharp,tricube,epanechnikov" default:"" placeholder:"NAME" help:"Weights: gaussian, exponential, sharp, tricube or epanechnikov. Default: tricube with neighbours or a span, gaussian with a bandwidth, else chosen with the width."`
	Degree    *int     `enum:"0,1,2" placeholder:"0|1|2" help:"Degree of the local polynomial. Default: 1 with a given width, else 1 or 2."`
	Metric    string   `enum:",none,learn" default:"" placeholder:"none|learn" help:"Learn which features and directions matter to the distance. Default: learn, unless a width or --near is given."`
	Near      []string `placeholder:"A,B" help:"Measure distance in these columns only, such as coordinates, and regress on the features."`
	Ridge     *float64 `placeholder:"R" help:"Penalty on the squared slopes. Default: 0 with a given width, else chosen with it."`
	Exact     bool     `help:"Sum over every sample. By default those that cannot move an answer by 1e-8 of the target's deviation are skipped."`
	Tolerance float64  `nonzero:"" placeholder:"T" help:"For a wide kernel in two or three features, interpolate between exact fits where the checked error is below T deviations of the target, such as 0.001."`
}

// LWLR has the settings of locally weighted regression, which include those of OLS.
type LWLR struct {
	OLS
	Local
	Robust      int  `placeholder:"N" help:"Weigh down outliers in N rounds; 3 is usual. Such a model takes no live samples."`
	Diagnostics bool `help:"Add distance, to the nearest sample, and effective_n, the samples that an answer rests on."`
}

// Method returns "ols".
func (OLS) Method() string { return "ols" }

// Method returns "lwlr".
func (LWLR) Method() string { return "lwlr" }

// Inputs names the samples and the labels.
func (s Regression) Inputs() Inputs {
	return Inputs{Samples: s.Samples, Classes: s.CLS, Labels: s.Labels, Gaps: s.Gaps}
}
