package config

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/connector/registry"
	"github.com/kernflow/kernflow/internal/connector/remote"
	"github.com/kernflow/kernflow/internal/model/recipe"
	"github.com/kernflow/kernflow/internal/service"
	"github.com/kernflow/kernflow/internal/service/sink"
	"github.com/kernflow/kernflow/internal/table/output"
)

// maxFileBytes is room for many thousands of models.
const maxFileBytes = 4 << 20

// Reader reads a plant's file, again after each edit.
type Reader struct {
	// Path is the file, and Title what messages call it.
	Path, Title string
	// Secrets learns the values of the variables that the file names.
	Secrets Secrets
}

// Read checks all that can be checked without reading a table or reaching a server. Its error holds no secret.
func (r *Reader) Read() (*Plant, error) {
	file, err := os.Open(r.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, setting.Invalidf("there is no file %s; `kernflow up --help` shows one", r.Title)
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return nil, err
	} else if len(text) > maxFileBytes {
		return nil, setting.Invalidf("%s is larger than %d MiB, which no plant's file is", r.Title, maxFileBytes>>20)
	}
	p := &parser{title: r.Title, secrets: &r.Secrets, plant: &Plant{Sources: map[string]Source{}}, written: map[string]string{}, eventFiles: map[string]block{}}
	return p.plant, p.parse(text)
}

func (p *parser) parse(text []byte) error {
	root, err := p.document(text)
	if err != nil {
		return err
	}
	top, err := p.block(root, "the file")
	if err != nil {
		return err
	}
	// As in Compose, a key that starts with x- holds anchors.
	top.entries = slices.DeleteFunc(top.entries, func(e entry) bool { return strings.HasPrefix(e.key.Value, "x-") })
	if err := top.allow([]setting.Info{{Name: "sources"}, {Name: "models"}}, nil); err != nil {
		return err
	}
	if err := cmp.Or(p.each(top, "source", p.source), p.each(top, "model", p.model)); err != nil {
		return err
	} else if len(p.plant.Models) == 0 {
		return p.errorAt(root, "the file has no models")
	}
	return p.checkEventFiles()
}

// checkEventFiles keeps events out of all that the plant reads. Unlike results, they are appended to a file that exists.
func (p *parser) checkEventFiles() error {
	var read []string
	for _, s := range p.plant.Sources {
		read = append(read, s.From)
	}
	for _, m := range p.plant.Models {
		read = append(read, m.Inputs()...)
	}
	slices.Sort(read)
	read = slices.Compact(read)
	for _, path := range slices.Sorted(maps.Keys(p.eventFiles)) {
		if slices.ContainsFunc(read, func(other string) bool { return output.SamePlace(other, path) }) {
			return p.eventFiles[path].locate(fmt.Errorf("%s is also read by the plant", path), "events")
		}
	}
	return nil
}

// each reads the sources or the models.
func (p *parser) each(top block, kind string, read func(entry) error) error {
	all, err := p.block(top.value(kind+"s"), kind+"s")
	for _, e := range all.entries {
		if err := service.CheckNames(kind, e.key.Value); err != nil {
			return p.errorAt(e.key, "%v", err)
		} else if err := read(e); err != nil {
			return err
		}
	}
	return err
}

func (p *parser) source(e entry) error {
	b, err := p.blockOr("from", e.value, "source "+e.key.Value)
	if err != nil {
		return err
	}
	var s Source
	if err := cmp.Or(b.allow(setting.Describe(s), nil), b.fill(&s)); err != nil {
		return err
	} else if err := s.Check(s.From); err != nil {
		return b.locate(err, "")
	}
	if p.plant.Sources[e.key.Value] = s; !s.IsSubscription() {
		if !s.Follow {
			p.expect(b, s.From)
		}
		return nil
	} else if s.Follow {
		return b.locate(setting.Invalidf("{follow} is for a file; a subscription never ends anyway"), "")
	}
	link, err := remote.NewLink(s.From, feedback.Discard.Log)
	if err == nil {
		s.Address = link.Address
		p.plant.Sources[e.key.Value] = s
		_, err = registry.NewSubscriber(link, service.Process{}.Broker)
	}
	return b.locate(cmp.Or(err, remote.CheckOptions(s.Reading.Source(s.From).Options)), "from")
}

// expect notes a file that is absent.
func (p *parser) expect(b block, path string) {
	if _, err := os.Stat(path); path != "-" && p.plant.Absent == nil && errors.Is(err, fs.ErrNotExist) {
		key := b.keyOf(path)
		p.plant.Absent = b.locate(fmt.Errorf("%s: there is no file %s", key, path), key)
	}
}

func (p *parser) model(e entry) error {
	m := Model{Name: e.key.Value}
	b, err := p.block(e.value, "model "+m.Name)
	if err != nil {
		return err
	}
	b.node = e.key
	if err := b.fill(&m.Wiring); err != nil {
		return err
	}
	var method recipe.Settings
	if i := slices.IndexFunc(methods, func(s recipe.Settings) bool { return s.Method() == m.Method }); i >= 0 {
		method = methods[i]
	} else if m.File == "" {
		var all []setting.Info
		for _, method := range methods {
			all = append(all, modelKeys(method)...)
		}
		return cmp.Or(b.allow(all, nil), p.errorAt(e.key, "model %s needs a method, such as lwlr or monitor, or a file", m.Name))
	}
	if err := cmp.Or(b.allow(modelKeys(method), misplaced), b.fill(&m.Push), b.locate(m.Push.Check(m.Name), "")); err != nil {
		return err
	}
	if method != nil {
		if err := readRecipe(b, &m, method); err != nil {
			return err
		}
	}
	for _, path := range m.Inputs() {
		if path == "-" || words.IsURL(path) {
			return b.locate(fmt.Errorf("%s must be a file, which can be read again", b.keyOf(path)), b.keyOf(path))
		}
		p.expect(b, path)
	}
	if err := cmp.Or(p.checkSources(b, "from", m.From), p.checkSources(b, "learn", m.Learn)); err != nil {
		return err
	}
	for _, node := range itemsOf(b.value(keyTo.Name)) {
		if err := p.destination(node, &m); err != nil {
			return err
		}
	}
	if err := b.locate(sink.Settings{Events: m.Events}.Check(), "events"); err != nil {
		return err
	}
	if err := p.claimEvents(b, m.Events, m); err != nil {
		return err
	}
	p.plant.Models = append(p.plant.Models, m)
	return nil
}

// misplaced explains a key that other models have.
func misplaced(key string) string {
	if key == "out" {
		return "results go where the key to says"
	}
	var owners []string
	for _, method := range methods {
		if hasKey(modelKeys(method), key) {
			owners = append(owners, method.Method())
		}
	}
	if owners == nil {
		return ""
	}
	return "it belongs to a method: " + strings.Join(owners, ", ")
}

func readRecipe(b block, m *Model, method recipe.Settings) error {
	values, err := b.values(setting.Describe(method))
	if err = cmp.Or(err, b.fill(&m.Format)); err != nil {
		return err
	}
	if m.Recipe, err = (recipe.Recipe{Method: m.Method}).With(values); err != nil {
		return b.locate(err, "")
	}
	t, err := m.Training()
	if err == nil && len(m.Learn) > 0 && t.Target == "" {
		err = setting.Invalidf("{learn} is for a regression; a %s is only fitted again", m.Method)
	}
	if err == nil && m.Refit != 0 && (t.Target == "" || t.LWLR.Robust > 0) {
		err = setting.Invalidf("{refit} is for a regression that learns labels; a monitor would learn a slow fault, so give it new samples yourself")
	}
	return b.locate(cmp.Or(err, m.Format.CheckFor(t.Inputs()...)), "")
}

func (p *parser) checkSources(b block, key string, names []string) error {
	for i, name := range names {
		if _, found := p.plant.Sources[name]; !found {
			return b.locate(fmt.Errorf("%s: there is no source %q%s", key, name, suggest(name, slices.Sorted(maps.Keys(p.plant.Sources)))), key)
		} else if slices.Contains(names[:i], name) {
			return b.locate(fmt.Errorf("%s has the source %s twice", key, name), key)
		}
	}
	return nil
}

func (p *parser) destination(node *yaml.Node, m *Model) error {
	b, err := p.blockOr("out", node, "a destination of model "+m.Name)
	if err != nil {
		return err
	}
	var d Destination
	if err := cmp.Or(b.allow(setting.Describe(d.Settings), nil), b.fill(&d.Settings)); err != nil {
		return err
	} else if d.Out == "" {
		return b.locate(setting.Invalidf("{out} is missing"), "")
	}
	d.Title = p.secrets.Hide(titleOf(d.Settings))
	d.Name = cmp.Or(d.Name, nameOf(d.Settings))
	if err := d.Check(); err != nil {
		return b.locate(err, "")
	}
	out, err := registry.Destination{Out: d.Target(io.Discard), Table: d.Table, Model: m.Name, Endless: true}.New("", feedback.Discard)
	if err != nil {
		return b.locate(err, "out")
	}
	out.Close()
	if slices.ContainsFunc(m.To, func(other Destination) bool { return other.Name == d.Name }) {
		return b.locate(fmt.Errorf("%s is listed twice, or two destinations have one name", d.Title), "name")
	}
	m.To = append(m.To, d)
	return cmp.Or(b.locate(p.claim(d.Out, d.Title, "the results of model "+m.Name, *m), "out"), p.claimEvents(b, d.Events, *m))
}

func (p *parser) claimEvents(b block, destinations []string, m Model) error {
	for _, path := range destinations {
		if err := p.claim(path, filepath.Clean(path), "events", m); err != nil {
			return b.locate(err, "events")
		} else if !words.IsURL(path) {
			p.eventFiles[path] = b
		}
	}
	return nil
}

// claim refuses a file that another sink writes, or that the model itself reads. Models may share a file of events.
func (p *parser) claim(out, title, content string, m Model) error {
	if words.IsURL(out) {
		return nil
	} else if strings.HasPrefix(out, "$") {
		return fmt.Errorf("%s would be a file of that name; a variable is written ${NAME}", title)
	}
	read := m.Inputs()
	for _, name := range slices.Concat(m.From, m.Learn) {
		read = append(read, p.plant.Sources[name].From)
	}
	if out != "-" && slices.ContainsFunc(read, func(path string) bool { return output.SamePlace(path, out) }) {
		return fmt.Errorf("%s is also read by the model", title)
	}
	path, err := filepath.Abs(out)
	if other := p.written[path]; other != "" && (other != "events" || content != other) {
		return fmt.Errorf("%s also takes %s", title, other)
	}
	p.written[path] = content
	return err
}

// titleOf leaves out a URL's login and options, so that a sink stays the same when they change.
func titleOf(s sink.Settings) string {
	if s.Out == "-" {
		return "standard output"
	} else if !words.IsURL(s.Out) {
		return filepath.Clean(s.Out)
	}
	place, _, _ := strings.Cut(words.WithoutSecrets(s.Out), "?")
	if s.Table != "" {
		place += ", table " + s.Table
	}
	return place
}

// nameOf makes a sink's name of its place, so that it does not depend on the other sinks.
func nameOf(s sink.Settings) string {
	kind := "file"
	if address, err := remote.Parse(s.Out); err == nil {
		kind = address.Kind
	}
	return fmt.Sprintf("%s-%.4x", kind, sha256.Sum256([]byte(titleOf(s))))
}
