package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"

	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/fit"
	"github.com/kernflow/kernflow/internal/local"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/python"
	"github.com/kernflow/kernflow/internal/service/client"
	"github.com/kernflow/kernflow/internal/table/input"
	"github.com/kernflow/kernflow/internal/table/output"
)

// sessionCmd is the child process of the Python package. Its requests have the commands' own flags, and blobs in place of files.
type sessionCmd struct{}

type sessionRequests struct {
	LWLR    sessionFit[lwlrFlags]    `cmd:"" name:"lwlr"`
	OLS     sessionFit[olsFlags]     `cmd:"" name:"ols"`
	KPCA    sessionFit[kpcaFlags]    `cmd:"" name:"kpca"`
	Monitor sessionFit[monitorFlags] `cmd:"" name:"monitor"`
	Show    sessionShow              `cmd:""`
	Apply   sessionApply             `cmd:""`
	Push    sessionPush              `cmd:""`
	Ask     sessionAsk               `cmd:""`
}

// exchange is a request, its reply, and the models that earlier ones have left.
type exchange struct {
	*env
	request, reply python.Message
	models         *[]keptModel
}

type keptModel struct {
	key string
	*model.Model
}

func (sessionCmd) Run(e *env) error {
	var models []keptModel
	return python.Serve(e.ctx, os.Stdin, os.Stdout, func(request python.Message) python.Message {
		x := &exchange{env: &env{ctx: e.ctx, Reporter: feedback.Discard}, request: request, models: &models}
		x.reply.Blobs = map[string][]byte{}
		x.Notice = func(text string) { x.reply.Notices = append(x.reply.Notices, text) }
		if err := x.run(); err != nil {
			x.reply = python.Message{Error: words.WithoutSecrets(setting.WithFlags(err)), Invalid: setting.IsInvalid(err), Notices: x.reply.Notices}
		}
		return x.reply
	})
}

func (x *exchange) run() error {
	command, err := parse(newParser("kernflow", "", &sessionRequests{}, &globalFlags{}, x.request.Args...), x.request.Args)
	if err != nil {
		return setting.Invalidf("%s", err.Error())
	}
	return command.Run(x)
}

// table gives a source the blob that its path names.
func (x *exchange) table(s input.Source) input.Source {
	s.Options.Content = x.request.Blobs[s.Path]
	return s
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

var errModelNotKept = errors.New("send the model")

// keep remembers the last few models, so that a large one is not sent with each request.
func (x *exchange) keep(key string, m *model.Model) {
	const most = 4
	all := append(slices.DeleteFunc(*x.models, func(k keptModel) bool { return k.key == key }), keptModel{key, m})
	*x.models = slices.Delete(all, 0, max(len(all)-most, 0))
}

func (x *exchange) model(key string) (m *model.Model, err error) {
	if at := slices.IndexFunc(*x.models, func(k keptModel) bool { return k.key == key }); at >= 0 {
		m = (*x.models)[at].Model
	} else if file, sent := x.request.Blobs["model"]; !sent {
		return nil, errModelNotKept
	} else if m, err = model.Decode(file); err != nil {
		return nil, setting.Errorf("the file %w", err)
	}
	x.keep(key, m)
	return m, nil
}

// sessionFit returns the model's file, or without a Key, its answers for the samples.
type sessionFit[M method] struct {
	Flags M `embed:""`
	Key   string
}

func (c *sessionFit[M]) Run(x *exchange) error {
	t, err := c.Flags.training()
	if err != nil {
		return err
	}
	t.Samples, t.Calibration = x.table(t.Samples), x.table(t.Calibration)
	if c.Key == "" {
		_, err := local.Job{Out: x.results(), NoBroker: true}.Run(x.ctx, t, input.Source{}, x.Reporter)
		return err
	}
	result, err := t.Fit(x.ctx, x.Reporter)
	if err != nil {
		return err
	}
	x.keep(c.Key, result.Model)
	x.reply.Summary = (&local.Outcome{Fit: result}).Summary(nil)
	x.reply.Blobs["model"], err = result.Encode()
	return err
}

type sessionShow struct{ Key string }

func (c *sessionShow) Run(x *exchange) error {
	m, err := x.model(c.Key)
	if err == nil {
		x.reply.Summary = (&local.Outcome{Fit: &fit.Result{Model: m}}).Summary(nil)
	}
	return err
}

type sessionApply struct {
	Key, Queries string
	keepFlag
	alarmFlag
	readFlags
}

func (c *sessionApply) Run(x *exchange) error {
	m, err := x.model(c.Key)
	if err == nil {
		job := local.Job{Out: x.results(), NoBroker: true, Alarms: c.alarms()}
		_, err = job.Answer(x.ctx, m.WithKeep(c.keep()), x.table(c.source(c.Queries)), x.Reporter)
	}
	return err
}

type sessionPush struct{ pushCmd }

func (c *sessionPush) Run(x *exchange) error {
	file := x.request.Blobs["model"]
	m, err := model.Decode(file)
	if err = cmp.Or(c.check(), err); err != nil {
		return err
	}
	return c.withConnection(x.env, func(_ context.Context, conn *client.Conn) (err error) {
		x.reply.Summary, err = c.push(x.env, conn, m, file)
		return err
	})
}

type sessionAsk struct{ askCmd }

func (c *sessionAsk) Run(x *exchange) error {
	return c.ask(x.env, x.table(c.source(c.File)), x.results())
}
