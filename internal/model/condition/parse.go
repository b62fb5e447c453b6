package condition

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/parser"

	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/model/column"
)

// The library only parses. Its machine has no value for "unknown", and has loops and functions that a stored rule should not.

// longest leaves room for about a hundred excluded periods.
const longest = 8000

type compiler struct {
	*Rule
	usesTarget bool
	err        error
}

func parse(s Source) (*Rule, error) {
	if len(s.Text) > longest {
		return nil, setting.Invalidf("{when} has %d characters, and the limit is %d", len(s.Text), longest)
	}
	tree, err := parser.Parse(s.Text)
	if err != nil {
		reason, _, _ := strings.Cut(err.Error(), "\n")
		return nil, setting.Invalidf(`{when} is not like feed > 50 && mode == "run", or column("FI-101 Feed") > 50 for any other name: %s`, reason)
	}
	always := constant(Holds)
	c := &compiler{Rule: &Rule{source: s, row: always, label: always}}
	for _, part := range conjuncts(tree.Node) {
		c.usesTarget = false
		if t := c.truth(part); c.usesTarget {
			c.label = binary(c.label, t, and)
		} else {
			c.row = binary(c.row, t, and)
		}
	}
	if c.err != nil {
		return nil, setting.Invalidf("{when}: %w", c.err)
	}
	return c.Rule, nil
}

func conjuncts(node ast.Node) []ast.Node {
	if n, ok := node.(*ast.BinaryNode); ok && (n.Operator == "&&" || n.Operator == "and") {
		return append(conjuncts(n.Left), conjuncts(n.Right)...)
	}
	return []ast.Node{node}
}

func (c *compiler) fail(format string, node ast.Node) term {
	c.err = cmp.Or(c.err, fmt.Errorf(format, node.String()))
	return constant(math.NaN())
}

// nameOf takes a word, words with dots, or column("any name").
func (c *compiler) nameOf(node ast.Node) (name string, ok bool) {
	switch n := node.(type) {
	case *ast.IdentifierNode:
		if n.Value == "time" && c.source.Time != "" {
			return c.source.Time, true
		}
		return n.Value, true
	case *ast.MemberNode:
		if key, isText := n.Property.(*ast.StringNode); isText {
			name, ok = c.nameOf(n.Node)
			return name + "." + key.Value, ok
		}
	case *ast.CallNode:
		if n.Callee.String() == "column" && len(n.Arguments) == 1 {
			if text, isText := n.Arguments[0].(*ast.StringNode); isText {
				return text.Value, text.Value != ""
			}
		}
	}
	return "", false
}

func (c *compiler) place(name string, isText bool) int {
	i := slices.Index(c.names, name)
	if i < 0 {
		i, c.names, c.isText = len(c.names), append(c.names, name), append(c.isText, false)
	}
	c.isText[i] = c.isText[i] || isText
	return i
}

func (c *compiler) cell(name string, isText bool) term {
	if name == c.source.Target {
		c.usesTarget = true
		return func(cells *Cells) float64 { return cells.label }
	}
	i := c.place(name, isText)
	return func(cells *Cells) float64 { return cells.numbers[i] }
}

func (c *compiler) truth(node ast.Node) term {
	if name, ok := c.nameOf(node); ok {
		return binary(c.cell(name, true), constant(0), comparisons["!="])
	}
	switch n := node.(type) {
	case *ast.UnaryNode:
		if n.Operator == "!" || n.Operator == "not" {
			return negated(c.truth(n.Node))
		}
	case *ast.BinaryNode:
		switch n.Operator {
		case "&&", "and":
			return binary(c.truth(n.Left), c.truth(n.Right), and)
		case "||", "or":
			return binary(c.truth(n.Left), c.truth(n.Right), or)
		case "in":
			if list, ok := n.Right.(*ast.ArrayNode); ok {
				some := constant(Fails)
				for _, item := range list.Nodes {
					some = binary(some, c.comparison(n.Left, "==", item), or)
				}
				return some
			}
		}
		if comparisons[n.Operator] != nil {
			return c.comparison(n.Left, n.Operator, n.Right)
		}
	}
	return c.fail("%.80s is no comparison, such as feed > 50", node)
}

func isLiteral(node ast.Node) bool {
	_, isText := node.(*ast.StringNode)
	_, isBool := node.(*ast.BoolNode)
	return isText || isBool
}

var mirrored = strings.NewReplacer("<", ">", ">", "<")

func (c *compiler) comparison(left ast.Node, operator string, right ast.Node) term {
	if isLiteral(left) {
		left, operator, right = right, mirrored.Replace(operator), left
	}
	name, isColumn := c.nameOf(left)
	if !isColumn || !isLiteral(right) {
		return binary(c.number(left), c.number(right), comparisons[operator])
	} else if flag, ok := right.(*ast.BoolNode); ok {
		return binary(c.truth(left), constant(verdictOf(flag.Value)), comparisons[operator])
	}
	text := right.(*ast.StringNode).Value
	if operator != "==" && operator != "!=" || name == c.source.Time {
		if seconds := c.seconds(text, name); !math.IsNaN(seconds) {
			return binary(c.cell(name, false), constant(seconds), comparisons[operator])
		}
		return c.fail(`%.80s is no date like "2026-03-01" or "2026-03-01 14:00"; write a number without quotes`, right)
	} else if name == c.source.Target {
		c.err = cmp.Or(c.err, errors.New("the target is a number, and is compared with text"))
	}
	i := c.place(name, true)
	return func(cells *Cells) float64 {
		if cells.texts[i] == "" {
			return math.NaN()
		}
		return verdictOf(column.SameLevel(cells.texts[i], text) == (operator == "=="))
	}
}

func (c *compiler) number(node ast.Node) term {
	if name, ok := c.nameOf(node); ok {
		return c.cell(name, false)
	}
	switch n := node.(type) {
	case *ast.IntegerNode:
		return constant(float64(n.Value))
	case *ast.FloatNode:
		return constant(n.Value)
	case *ast.UnaryNode:
		if n.Operator == "-" || n.Operator == "+" {
			return binary(constant(0), c.number(n.Node), arithmetic[n.Operator])
		}
	case *ast.BinaryNode:
		if operation := arithmetic[n.Operator]; operation != nil {
			return binary(c.number(n.Left), c.number(n.Right), operation)
		}
	case *ast.BuiltinNode:
		if n.Name == "abs" && len(n.Arguments) == 1 {
			inner := c.number(n.Arguments[0])
			return func(cells *Cells) float64 { return math.Abs(inner(cells)) }
		}
	}
	return c.fail("%.80s is no number; there are columns, numbers, + - * / and abs", node)
}

func constant(value float64) term { return func(*Cells) float64 { return value } }

func negated(t term) term { return func(cells *Cells) float64 { return 1 - t(cells) } }

func binary(left, right term, operation func(a, b float64) float64) term {
	return func(cells *Cells) float64 { return operation(left(cells), right(cells)) }
}

func verdictOf(holds bool) float64 {
	if holds {
		return Holds
	}
	return Fails
}

// and fails if either side does, even if the other is unknown.
func and(a, b float64) float64 {
	if a == Fails || b == Fails {
		return Fails
	}
	return a * b
}

func or(a, b float64) float64 { return 1 - and(1-a, 1-b) }

func comparing(holds func(order int) bool) func(a, b float64) float64 {
	return func(a, b float64) float64 {
		if math.IsNaN(a) || math.IsNaN(b) {
			return math.NaN()
		}
		return verdictOf(holds(cmp.Compare(a, b)))
	}
}

var comparisons = map[string]func(a, b float64) float64{
	"==": comparing(func(order int) bool { return order == 0 }),
	"!=": comparing(func(order int) bool { return order != 0 }),
	"<":  comparing(func(order int) bool { return order < 0 }),
	"<=": comparing(func(order int) bool { return order <= 0 }),
	">":  comparing(func(order int) bool { return order > 0 }),
	">=": comparing(func(order int) bool { return order >= 0 }),
}

// The conversion keeps a processor from fusing a product and a sum, so that every worker gives the same verdict.
var arithmetic = map[string]func(a, b float64) float64{
	"+": func(a, b float64) float64 { return a + b },
	"-": func(a, b float64) float64 { return a - b },
	"*": func(a, b float64) float64 { return float64(a * b) },
	"/": func(a, b float64) float64 { return a / b },
}
