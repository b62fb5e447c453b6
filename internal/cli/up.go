package cli

import (
	"cmp"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/cli/program"
	"github.com/kernflow/kernflow/internal/cli/sinkcmd"
	"github.com/kernflow/kernflow/internal/plant"
	"github.com/kernflow/kernflow/internal/plant/config"
	"github.com/kernflow/kernflow/internal/service/broker"
	"github.com/kernflow/kernflow/internal/service/client"
	"github.com/kernflow/kernflow/internal/service/serve"
)

type upCmd struct {
	File   string `arg:"" optional:"" default:"kernflow.yaml" help:"The plant's file (default kernflow.yaml)."`
	Check  bool   `xor:"only" help:"Only check the file."`
	Schema bool   `xor:"only" help:"Only print the JSON Schema of such files, for an editor."`
	Store  string `placeholder:"DIR" help:"Folder for the embedded broker's data and the sinks' checkpoints. Default: kernflow-store, beside the file."`
	HTTP   string `name:"http" placeholder:"ADDR" help:"Serve a page of the running models, /metrics, /healthz and /livez here, such as 127.0.0.1:4280."`
	pagePasswordFlag

	Listen    string        `group:"Embedded broker" placeholder:"ADDR" help:"Let workers and other commands in, such as at 127.0.0.1:4222. The login and TLS flags are then those of serve. Default: no port."`
	SyncEvery time.Duration `group:"Embedded broker" placeholder:"TIME" help:"As for serve: sync to disk this often instead of at every write."`
	Config    string        `group:"Embedded broker" needs:"listen" placeholder:"FILE" help:"As for serve: a nats-server configuration."`
	NoAuth    bool          `group:"Embedded broker" needs:"listen" help:"Allow an address other than loopback without authentication."`

	Broker client.Config `embed:""`
}

func (*upCmd) Help() string {
	return `A file's keys are the flags of fit, model push, ingest and sink:

	sources:
	  sensors: mqtt://gateway/column/#
	  lab: {from: lab.csv, follow: true}
	models:
	  impurity:
	    method: lwlr
	    samples: history.csv
	    target: impurity
	    time: time
	    from: [sensors]
	    learn: [lab]
	    to: [impurity.csv]

If every source is a file that is not followed, up ends once the results are written. SIGHUP applies an edit.`
}

func (c *upCmd) Run(e *program.Env) error {
	if c.Schema {
		schema, err := config.Schema()
		if err == nil {
			_, err = e.Stdout.Write(schema)
		}
		return err
	}
	reload := make(chan os.Signal, 1)
	signal.Notify(reload, syscall.SIGHUP)
	if err := c.enterFolder(); err != nil {
		return err
	}
	b := c.Broker
	up := plant.Up{
		File: &config.Reader{Path: filepath.Base(c.File), Title: c.File}, Server: b, Page: serve.Page{Address: c.HTTP, Password: c.PagePassword}, Reload: reload, Stdout: e.Stdout,
		Broker: broker.Config{Store: cmp.Or(c.Store, "kernflow-store"), Listen: c.Listen, SyncEvery: c.SyncEvery, File: c.Config, AllowOpen: c.NoAuth},
	}
	switch own := &up.Broker; {
	case b.Server != "" && (c.Listen != "" || c.SyncEvery != 0):
		return setting.Invalidf("--listen and --sync-every are for the embedded broker, and --server names another")
	case c.Listen != "":
		own.User, own.Password, own.Token, own.TLSCert, own.TLSKey, own.TLSCA = b.User, b.Password, b.Token, b.TLSCert, b.TLSKey, b.TLSCA
	}
	if err := up.Broker.Check(); err != nil {
		return err
	} else if c.Check {
		return checkPlant(e, up.File)
	}
	outcomes, err := up.Run(e.Ctx, e.Reporter)
	summary := newGrid(e.Stderr)
	for i, o := range outcomes {
		if i > 0 {
			summary.Row()
		}
		summary.plant(o)
	}
	return cmp.Or(err, summary.Flush())
}

// enterFolder makes all paths in the file relative to it, also those within URLs. The flags' paths stay what they were.
func (c *upCmd) enterFolder() (err error) {
	if info, err := os.Stat(c.File); err == nil && info.IsDir() {
		c.File = filepath.Join(c.File, "kernflow.yaml")
	}
	if filepath.Dir(c.File) == "." {
		return nil
	}
	for _, path := range []*string{&c.Store, &c.Config, &c.Broker.Creds, &c.Broker.Nkey, &c.Broker.TLSCert, &c.Broker.TLSKey, &c.Broker.TLSCA} {
		if *path != "" && err == nil {
			*path, err = filepath.Abs(*path)
		}
	}
	return cmp.Or(err, os.Chdir(filepath.Dir(c.File)))
}

func checkPlant(e *program.Env, file *config.Reader) error {
	p, err := file.Read()
	if err != nil {
		return err
	} else if p.Absent != nil {
		return p.Absent
	}
	fmt.Fprintf(e.Stderr, "%s is valid: %s and %s\n", words.Printable(file.Title), words.Plural(len(p.Sources), "source"), words.Plural(len(p.Models), "model"))
	return nil
}

// plant adds the lines of one of a plant's models.
func (g grid) plant(o plant.Outcome) {
	switch {
	case o.Pushed == nil:
		g.Row("model", o.Model+", unchanged")
	case o.FromFile:
		g.Row("model", o.Model+", loaded: "+titleOf(*o.Pushed))
	default:
		g.Row("model", o.Model+", fitted: "+titleOf(*o.Pushed))
	}
	if o.Refit != "" {
		g.Row("refit", o.Refit)
	}
	var sent, places []string
	for _, s := range o.Sent {
		text := words.Plural(s.Rows, "new row") + " from " + s.Source
		if s.Learn {
			text += " to learn"
		}
		sent = append(sent, text)
	}
	if sent != nil {
		g.Row("sent", strings.Join(sent, ", "))
	}
	if len(o.Written) == 0 {
		return
	}
	most := o.Written[0]
	for _, w := range o.Written {
		if places = append(places, w.To); w.Tally.Rows > most.Tally.Rows {
			most = w
		}
	}
	sinkcmd.Tally(g.Grid, most.Progress, 0)
	if most.Failed > 0 {
		g.Row("failed", words.Plural(most.Failed, "batch")+", whose rows are missing")
	}
	g.Row("written to", cmp.Or(strings.Join(places, "; "), "nowhere, as the model has no key to"))
}
