package python

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"

	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/fit"
	"github.com/kernflow/kernflow/internal/fit/training"
	"github.com/kernflow/kernflow/internal/local"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/model/recipe"
	"github.com/kernflow/kernflow/internal/report"
	"github.com/kernflow/kernflow/internal/service/ask"
	"github.com/kernflow/kernflow/internal/service/client"
	"github.com/kernflow/kernflow/internal/service/push"
	"github.com/kernflow/kernflow/internal/table/input"
	"github.com/kernflow/kernflow/internal/table/output"
)

// session keeps the last few models, so that a large one is not sent with each request.
type session struct {
	models []keptModel
	// room takes each matrix, and then a fit's reply. No model keeps the rows that it is given.
	room []byte
}

type keptModel struct {
	key string
	*model.Model
	// resident is nil unless the model takes a matrix.
	resident *local.Resident
}

// exchange is one request and its reply.
type exchange struct {
	*session
	request, reply message
	to             feedback.Reporter
}

// spell gives a setting's name as a Python parameter.
func spell(name string) string {
	if name == "components" {
		return "n_components"
	}
	return strings.ReplaceAll(name, "-", "_")
}

func (s *session) answer(ctx context.Context, request message) message {
	x := &exchange{session: s, request: request, reply: message{Blobs: map[string][]byte{}}, to: feedback.Discard}
	s.forget(request)
	x.to.Spell = spell
	x.to.Notice = func(text string) { x.reply.Notices = append(x.reply.Notices, text) }
	err := fmt.Errorf("there is no request %q", request.Do)
	if do, ok := map[string]func(context.Context) error{
		"fit": x.fit, "smooth": x.smooth, "show": x.show, "apply": x.apply, "order": x.order, "reconstruct": x.reconstruct, "push": x.push, "ask": x.ask,
	}[request.Do]; ok {
		err = do(ctx)
	}
	if err != nil {
		return message{Error: words.WithoutSecrets(x.to.Spell.Error(err)), Notices: x.reply.Notices}
	}
	return x.reply
}

// table gives a source the blob that its path names.
func (x *exchange) table(s input.Source) input.Source {
	s.Options.Content = x.request.Blobs[s.Path]
	return s
}

// queriesBlob names the rows to answer, also in messages.
const queriesBlob = "X"

// One of these has what a classifier's 0 and 1 stand for, parted by a zero byte: two words, or else two values in JSON.
const wordsBlob, classesBlob = "words", "classes"

// order replies with two words as the command line would number them.
func (x *exchange) order(context.Context) error {
	a, b, _ := strings.Cut(string(x.request.Blobs[wordsBlob]), "\x00")
	x.reply.Summary = column.TwoWords(a, b)
	return nil
}

// results collects a table for the reply.
func (x *exchange) results() output.Target { return output.Target{Format: "arrow", Stdout: x} }

func (x *exchange) Write(p []byte) (int, error) {
	results := x.reply.Blobs["results"]
	if len(results)+len(p) > cap(results) { // append alone would copy a long table many times
		results = slices.Grow(results, 2*len(results)+len(p))
	}
	x.reply.Blobs["results"] = append(results, p...)
	return len(p), nil
}

// errModelNotKept makes the Python package repeat its request with the model's file.
var errModelNotKept = errors.New("send the model")

func (x *exchange) keep(m *model.Model) keptModel {
	return x.touch(keptModel{x.request.Name, m, local.NewResident(m)})
}

// forget frees models. Before a large fit it does so at once, so that the new model can take their memory.
func (s *session) forget(request message) {
	const large = 4 << 20
	kept := len(s.models)
	s.models = slices.DeleteFunc(s.models, func(k keptModel) bool { return slices.Contains(request.Forget, k.key) })
	if len(s.models) < kept && len(request.Blobs[matrixBlob]) >= large {
		runtime.GC()
	}
}

// touch makes a model the newest.
func (s *session) touch(m keptModel) keptModel {
	const most = 4
	all := append(slices.DeleteFunc(s.models, func(k keptModel) bool { return k.key == m.key }), m)
	s.models = slices.Delete(all, 0, max(len(all)-most, 0))
	return m
}

func (x *exchange) model() (keptModel, error) {
	if at := slices.IndexFunc(x.models, func(k keptModel) bool { return k.key == x.request.Name }); at >= 0 {
		return x.touch(x.models[at]), nil
	}
	file, sent := x.request.Blobs["model"]
	if !sent {
		return keptModel{}, errModelNotKept
	}
	m, err := model.Decode(file)
	if err != nil {
		return keptModel{}, fmt.Errorf("the file %w", err)
	}
	return x.keep(m), nil
}

func (x *exchange) plan() (training.Training, error) {
	settings, err := recipe.Recipe{Method: x.request.Method}.With(x.request.Settings)
	if err != nil {
		return training.Training{}, err
	}
	t, err := training.Plan(settings, input.Format{})
	if pair, given := x.request.Blobs[wordsBlob]; given {
		t.Rules.Columns = map[string]column.Rule{t.Target: {Words: strings.Split(string(pair), "\x00")}}
	} else if classes, given := x.request.Blobs[classesBlob]; given {
		t.Classes = strings.Split(string(classes), "\x00")
	}
	t.Samples, t.Calibration = x.table(t.Samples), x.table(t.Calibration)
	return t, err
}

func (x *exchange) fitTable(ctx context.Context) (*fit.Result, error) {
	t, err := x.plan()
	if err != nil {
		return nil, err
	}
	return t.Fit(ctx, x.to)
}

// fit returns the model's file, but for its checksum, which the package adds if the file is ever needed.
func (x *exchange) fit(ctx context.Context) error {
	train := x.fitTable
	_, isMatrix := x.request.Blobs[matrixBlob]
	if isMatrix {
		train = x.fitMatrix
	}
	result, err := train(ctx)
	if err != nil {
		return err
	}
	x.reply.TakesMatrix = x.keep(result.Model).resident != nil
	summary := (&local.Outcome{Fit: result}).Summary(nil)
	if isMatrix { // the package has the names, and puts them back
		settings := maps.Clone(result.Recipe.Settings)
		settings["features"] = nil
		summary.Model.Features, summary.Model.Recipe = nil, &recipe.Recipe{Method: result.Method, Settings: settings}
	}
	x.reply.Summary = summary
	x.reply.Model, err = result.EncodeBody(x.room)
	return err
}

// smooth fits a model, and returns only its answers: for any queries, or else for the samples.
func (x *exchange) smooth(ctx context.Context) error {
	t, err := x.plan()
	var queries input.Source
	if _, given := x.request.Blobs[queriesBlob]; given {
		queries = x.table(t.Source(queriesBlob))
	}
	if err == nil {
		_, err = local.Job{Out: x.results()}.Run(ctx, t, queries, x.to)
	}
	return err
}

func (x *exchange) show(context.Context) error {
	m, err := x.model()
	if err == nil {
		x.reply.Summary = (&local.Outcome{Fit: &fit.Result{Model: m.Model}}).Summary(nil)
		x.reply.TakesMatrix = m.resident != nil
	}
	return err
}

func (x *exchange) apply(ctx context.Context) error {
	var s struct {
		recipe.Passing
		input.Reading
		AlarmAfter uint32 `nonzero:""`
		Episodes   bool
	}
	if err := setting.Fill(&s, x.request.Settings); err != nil {
		return err
	}
	m, err := x.model()
	if _, isMatrix := x.request.Blobs[matrixBlob]; err == nil && isMatrix {
		return x.applyMatrix(ctx, m, s.Missing)
	} else if err == nil {
		job := local.Job{Out: x.results(), Alarms: report.Alarms{After: int(s.AlarmAfter), Episodes: s.Episodes}}
		_, err = job.Answer(ctx, m.WithKeep(s.Kept()), x.table(s.Source(queriesBlob)), x.to)
	}
	return err
}

func (x *exchange) push(ctx context.Context) error {
	var s push.Settings
	name, file := x.request.Name, x.request.Blobs["model"]
	if err := setting.Fill(&s, x.request.Settings); err != nil {
		return err
	}
	m, err := model.Decode(file)
	if err = cmp.Or(s.Check(name), err); err != nil {
		return err
	}
	return s.Broker.Briefly(ctx, x.to.Log, func(_ context.Context, conn *client.Conn) (err error) {
		pushed, err := s.Push(ctx, conn, name, m, file) // without a deadline, as a large file takes its time
		x.reply.Summary = pushed.Digest
		return err
	})
}

func (x *exchange) ask(ctx context.Context) error {
	var s ask.Settings
	if err := setting.Fill(&s, x.request.Settings); err != nil {
		return err
	}
	return s.Ask(ctx, x.table(s.Source(queriesBlob)), x.results(), x.to)
}
