package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/base/words"
)

// parser reads YAML's nodes, which know their lines. Values stay text until [setting.Fill] reads them, so no is no truth value and 1.10 no number unasked.
type parser struct {
	title   string
	secrets *Secrets
	plant   *Plant
	// written says what goes into each file.
	written map[string]string
	// eventFiles has a block that names each.
	eventFiles map[string]block
	merges     int
}

// maxMerges stops anchors that hold themselves, or that double at each level.
const maxMerges = 100_000

func (p *parser) errorAt(node *yaml.Node, format string, args ...any) error {
	return setting.Invalidf("%s, line %d: %s", p.title, max(node.Line, 1), p.secrets.Hide(fmt.Sprintf(format, args...)))
}

func (p *parser) document(text []byte) (*yaml.Node, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	var first, second yaml.Node
	err := decoder.Decode(&first)
	if errors.Is(err, io.EOF) {
		return nil, setting.Invalidf("%s is empty; `kernflow up --help` shows an example", p.title)
	} else if err == nil {
		if err = decoder.Decode(&second); errors.Is(err, io.EOF) {
			return first.Content[0], p.refuseTags(first.Content[0], lineBreak.Split(strings.TrimPrefix(string(text), "\ufeff"), -1))
		} else if err == nil {
			return nil, p.errorAt(&second, "a second document begins; a plant is one")
		}
	}
	// The library names the line on which the broken map or list begins, or the one before.
	cause := strings.Replace(strings.TrimPrefix(err.Error(), "yaml: "), "line ", "at or after line ", 1)
	if tagAndMore.Match(text) {
		cause += "; " + adviceOnTags
	} else if strings.Contains(cause, "expected ','") {
		cause += "; within [ ] and { }, put a value in quotes if it has ${NAME}, a comma or a ?"
	}
	return nil, setting.Invalidf("%s is not valid YAML: %s", p.title, cause)
}

const adviceOnTags = `put a value that starts with ! in quotes, as in when: "!stopped"`

var (
	lineBreak  = regexp.MustCompile(`\r\n|[\r\n\x{85}\x{2028}\x{2029}]`)
	tagStart   = regexp.MustCompile(`^(&\S+\s+)?!`)
	tagAndMore = regexp.MustCompile(`(?m)^[^#"']*when: +!`)
)

// refuseTags finds a value that starts with !, which YAML cuts off as a tag. A lone ! leaves no trace in its node, so the text must tell.
func (p *parser) refuseTags(node *yaml.Node, lines []string) error {
	tagged := node.Style&yaml.TaggedStyle != 0
	if node.Kind == yaml.ScalarNode && node.Line >= 1 && node.Line <= len(lines) {
		if line := lines[node.Line-1]; strings.Contains(line, "!") {
			chars := []rune(line)
			tagged = tagged || tagStart.MatchString(string(chars[min(max(node.Column-1, 0), len(chars)):]))
		}
	}
	if tagged {
		return p.errorAt(node, "YAML would drop the ! and the word that it touches; %s", adviceOnTags)
	}
	for _, child := range node.Content {
		if err := p.refuseTags(child, lines); err != nil {
			return err
		}
	}
	return nil
}

type entry struct{ key, value *yaml.Node }

// block is a map, and what messages call it.
type block struct {
	*parser
	node    *yaml.Node
	what    string
	entries []entry
}

func resolved(node *yaml.Node) *yaml.Node {
	if node != nil && node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node == nil || node.ShortTag() == "!!null" }

// itemsOf takes a single value for a list of one.
func itemsOf(node *yaml.Node) (items []*yaml.Node) {
	if isNull(node) {
		return nil
	} else if node.Kind != yaml.SequenceNode {
		return []*yaml.Node{node}
	}
	for _, item := range node.Content {
		items = append(items, resolved(item))
	}
	return items
}

// block reads a map, with those that << merges into it.
func (p *parser) block(node *yaml.Node, what string) (block, error) {
	b := block{parser: p, node: node, what: what}
	if isNull(node) {
		return b, nil
	} else if node.Kind != yaml.MappingNode {
		return b, p.errorAt(node, "%s must be a map, with lines like `key: value`", what)
	}
	var merged []*yaml.Node
	lines := map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		switch e := (entry{resolved(pair[0]), resolved(pair[1])}); {
		case e.key.ShortTag() == "!!merge":
			merged = append(merged, itemsOf(e.value)...)
		case lines[e.key.Value] > 0:
			return block{}, p.errorAt(e.key, "%s has the key %q already, on line %d", what, e.key.Value, lines[e.key.Value])
		default:
			b.entries, lines[e.key.Value] = append(b.entries, e), e.key.Line
		}
	}
	for _, node := range merged {
		if p.merges++; p.merges > maxMerges {
			return block{}, p.errorAt(node, "the anchors hold themselves, or are merged over %s times", words.Count(maxMerges))
		}
		more, err := p.block(node, what)
		if err != nil {
			return block{}, err
		}
		for _, e := range more.entries {
			if lines[e.key.Value] == 0 {
				b.entries, lines[e.key.Value] = append(b.entries, e), e.key.Line
			}
		}
	}
	return b, nil
}

// blockOr also takes a single value, as that of one key.
func (p *parser) blockOr(key string, node *yaml.Node, what string) (block, error) {
	if node.Kind == yaml.ScalarNode {
		return block{p, node, what, []entry{{&yaml.Node{Value: key, Line: node.Line}, node}}}, nil
	}
	return p.block(node, what)
}

// find gives an entry of nils for a key that is absent.
func (b block) find(key string) entry {
	if i := slices.IndexFunc(b.entries, func(e entry) bool { return e.key.Value == key }); i >= 0 {
		return b.entries[i]
	}
	return entry{}
}

func (b block) value(key string) *yaml.Node { return b.find(key).value }

// keyOf returns the first key that has a value.
func (b block) keyOf(value string) string {
	for _, e := range b.entries {
		if text, _ := b.secrets.expand(e.value.Value); text == value {
			return e.key.Value
		}
	}
	return ""
}

func hasKey(keys []setting.Info, name string) bool {
	return slices.ContainsFunc(keys, func(key setting.Info) bool { return key.Name == name })
}

// allow refuses other keys. explain, if set, may know better than the nearest name why one is wrong.
func (b block) allow(keys []setting.Info, explain func(key string) string) error {
	for _, e := range b.entries {
		name := e.key.Value
		if hasKey(keys, name) {
			continue
		} else if explain != nil && explain(name) != "" {
			return b.errorAt(e.key, "%s has no key %q; %s", b.what, name, explain(name))
		}
		var names []string
		for _, key := range keys {
			names = append(names, key.Name)
		}
		return b.errorAt(e.key, "%s has no key %.80q%s", b.what, name, suggest(name, names))
	}
	return nil
}

func suggest(word string, names []string) string {
	if nearest, likely := words.Nearest(word, names); likely {
		return "; did you mean " + nearest + "?"
	} else if nearest != "" {
		return "; the nearest is " + nearest
	}
	return ""
}

// values returns those of some keys for [setting.Fill], with the variables put in.
func (b block) values(keys []setting.Info) (map[string]any, error) {
	values := map[string]any{}
	for _, key := range keys {
		e := b.find(key.Name)
		if isNull(e.value) {
			continue
		}
		texts := []string{}
		for _, item := range itemsOf(e.value) {
			text, err := b.secrets.expand(item.Value)
			if item.Kind != yaml.ScalarNode {
				err = errors.New("its value must be text, a number or a list of those")
			}
			if err != nil {
				return nil, b.errorAt(e.key, "%s: %s: %v", b.what, key.Name, err)
			}
			texts = append(texts, text)
		}
		if values[key.Name] = texts; e.value.Kind == yaml.ScalarNode {
			values[key.Name] = texts[0]
		}
	}
	return values, nil
}

// fill sets a struct from the keys that are its own.
func (b block) fill(pointer any) error {
	values, err := b.values(setting.Describe(pointer))
	if err != nil {
		return err
	}
	return b.locate(setting.Fill(pointer, values), "")
}

// locate puts an error, if there is one, on the line of the first setting that it names. Failing that, it takes a given key's, or the block's.
func (b block) locate(err error, key string) error {
	if err == nil {
		return nil
	}
	var named []string
	text := setting.Speller(func(name string) string {
		named = append(named, name)
		return name
	}).Error(err)
	for _, name := range append(named, key) {
		if e := b.find(name); e.key != nil {
			return b.errorAt(e.key, "%s: %s", b.what, text)
		}
	}
	return b.errorAt(b.node, "%s: %s", b.what, text)
}
