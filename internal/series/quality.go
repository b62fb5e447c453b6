package series

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/model/column"
)

// Outage stands, among the numbers of a batch of readings, for a tag that was reported to have no good value.
// A null in a wide batch only says that there is no reading.
var Outage = math.Inf(-1)

// squeezed keeps only letters and digits, in lower case.
func squeezed(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, text)
}

var outageWord = regexp.MustCompile(`^((bad|uncertain).*|unavailable|unknown|offline|questionable|invalid|error|fault|fail(ed|ure)?|stale|` +
	`(io)?time(d)?out|(comm|calc|sensor|device)(fail(ed|ure)?|error)|no(data|result|sample|value|gooddata.*)|notconnect(ed)?|disconnected|` +
	`outofserv(ice)?|shutdown|intfshut|scanoff|ptcreated|configure|arcoffline|(over|under)range)$`)

// IsOutage reports whether a text is one that historians and gateways write in place of a value, such as Bad or I/O Timeout.
func IsOutage(text string) bool { return len(text) < 80 && outageWord.MatchString(squeezed(text)) }

// Coding is how a column says a reading's quality. Models store it.
type Coding string

// The codings differ in what numbers mean: 0 is bad in OPC DA, and good in OPC UA.
const (
	noQuality  Coding = "none"
	inWords    Coding = "words"
	opcDA      Coding = "opc-da"
	zeroIsGood Coding = "zero"
	oneIsGood  Coding = "one"
	opcUA      Coding = "opc-ua"
	// allZero is good so far, and may turn out to be any coding.
	allZero Coding = ""
)

const qualityWords = `(?:(?:opc|opcua|data|tag|value)?(?:quality|qualitaet|qualität|qual|qc)(?:code|flag|status|id)?|statuscode|questionable|(?:is)?(?:good|valid|bad)|status|q)`

var (
	qualityLast  = regexp.MustCompile(`^(.*?)(` + qualityWords + `)$`)
	qualityFirst = regexp.MustCompile(`^(` + qualityWords + `)(.+)$`)
	goodWord     = regexp.MustCompile(`^(good.*|ok|okay|valid|normal|g|gut|online|available)$`)
	opcWord      = regexp.MustCompile(`^(good|bad|uncertain)`)
)

// QualityOf reports whether a column has a name for the quality of the whole line, or of one of some columns, which it then returns.
func (c Config) QualityOf(name string, columns []string) (of string, ok bool) {
	isGiven := c.Quality != "" && strings.EqualFold(name, c.Quality)
	if name == QualityColumn {
		return "", true
	} else if c.Time == "" || c.Quality != "" && !isGiven || strings.EqualFold(c.Quality, "none") || c.Codings[name] == noQuality || c.uses(name) {
		return "", false
	}
	var stems []string
	if parts := qualityLast.FindStringSubmatch(squeezed(name)); parts != nil {
		if parts[1] == "" {
			return "", true
		}
		stems = append(stems, parts[1])
	}
	if parts := qualityFirst.FindStringSubmatch(squeezed(name)); parts != nil {
		stems = append(stems, parts[2])
	}
	for _, stem := range stems {
		if at := slices.IndexFunc(columns, func(other string) bool { return other != name && IsStem(stem, other) }); at >= 0 {
			return columns[at], true
		}
	}
	return "", isGiven
}

// IsStem reports whether a column has a tag's values, as "Flow Value" and "flow" have those of flow.
func IsStem(tag, name string) bool {
	tag, name = squeezed(tag), squeezed(name)
	return tag != "" && slices.Contains([]string{tag, tag + "value", tag + "val", tag + "v", tag + "valuey", "value" + tag}, name)
}

func (c Config) uses(name string) bool {
	is := func(other string) bool { return strings.EqualFold(name, other) }
	return slices.ContainsFunc(append([]string{c.Time, c.TimeOfDay, c.By, c.Target, c.Weight}, c.Targets...), is) ||
		slices.ContainsFunc(c.Tags, is) || slices.ContainsFunc(c.Features, is) || slices.ContainsFunc(c.Near, is)
}

// code reads a number, also in hexadecimal, or a flag.
func code(text string) (int64, bool) {
	switch strings.ToLower(text) {
	case "true", "yes":
		return 1, true
	case "false", "no":
		return 0, true
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		n, err = strconv.ParseInt(text, 0, 64)
	}
	return n, err == nil
}

// isVague reports whether a name is as likely to be for something else, such as a pump's status or a flow Q.
func isVague(name string) bool {
	name = squeezed(name)
	return !strings.Contains(name, "qual") && !strings.Contains(name, "statuscode") &&
		(strings.Contains(name, "status") || strings.HasSuffix(name, "q") || strings.HasPrefix(name, "q") && !strings.HasPrefix(name, "qc") && !strings.HasPrefix(name, "quest"))
}

// judge tells from a column's values how it says quality, if it does. If the user has named it, it does.
func (c Config) judge(name string, cells *codes, isGiven bool) Coding {
	counts := make([]int, len(cells.names))
	for _, at := range cells.of {
		counts[at]++
	}
	// In a wide table, a status of OK or Fault is the machine's, and its readings are wanted most when it has a fault.
	canBeWords := !isVague(name) || c.Tags != nil || slices.ContainsFunc(cells.names, func(text string) bool { return opcWord.MatchString(squeezed(text)) })
	var known, unknown, zeros, ones, goodDA, otherDA, badUA, others int
	for at, text := range cells.names {
		n, isCode := code(text)
		switch count, low := counts[at], n&0xff; {
		case text == "" || words.IsMissing(text):
		case !isCode && canBeWords && (goodWord.MatchString(squeezed(text)) || IsOutage(text)):
			known += count
		case !isCode:
			unknown += count
		case n == 0:
			zeros += count
		case n == 1:
			ones += count
		case n > 0 && n <= 0xffff && (low&^3 == 192 || low&^3 == 216):
			goodDA += count
		case n > 0 && n <= 0xffff && low&^64 < 32:
			otherDA += count
		case n >= 1<<16 && n < 1<<32 && n&0xffff < 0x800 || n < -1<<30 && n >= -1<<31:
			badUA += count
		default:
			others += count
		}
	}
	// Beside a tag and its value, a q of true or false can be nothing else.
	isFlag := c.Tags != nil && squeezed(name) == "q" && !slices.ContainsFunc(cells.names, func(text string) bool {
		return text != "" && !strings.EqualFold(text, "true") && !strings.EqualFold(text, "false")
	})
	switch numbers := zeros + ones + goodDA + otherDA + badUA + others; {
	case known > unknown && known >= numbers, isGiven && known+unknown > numbers:
		return inWords
	case !isGiven && unknown+others > 0:
		return noQuality
	case goodDA > 0:
		return opcDA
	case badUA > 0 && otherDA == 0:
		return opcUA
	case !isGiven && (otherDA > 0 || isVague(name) && !isFlag):
		return noQuality
	case ones+otherDA+others == 0:
		return allZero
	case ones > zeros:
		return oneIsGood
	}
	return zeroIsGood
}

// isBad reports whether a cell marks its reading as bad or uncertain. An empty one does not.
func (c Coding) isBad(name, text string) bool {
	n, isCode := code(text)
	_, notNumber := strconv.Atoi(text)
	switch name = squeezed(name); {
	case text == "" || words.IsMissing(text):
		return false
	case !isCode:
		return IsOutage(text) || slices.Contains([]string{"b", "u", "suspect", "poor", "doubtful", "nok", "notok", "notgood", "schlecht"}, squeezed(text))
	case strings.HasSuffix(name, "questionable") || strings.HasSuffix(name, "bad") || strings.HasSuffix(name, "invalid"):
		return n != 0
	case c == oneIsGood || strings.HasSuffix(name, "good") || strings.HasSuffix(name, "valid"), notNumber != nil && !strings.HasPrefix(text, "0"):
		return n != 1
	case c == opcDA:
		return n&0xc0 != 0xc0
	case c == opcUA:
		return uint32(n)>>30 != 0
	}
	return n != 0 && n != 192
}

// IsQuality reports whether a column of the history was found to say the readings' quality.
func (c Config) IsQuality(name string) bool {
	coding, found := c.Codings[name]
	return found && coding != noQuality
}

// JudgeQuality returns how a column of a history says quality, whether it does at all, and whether it can be nothing else.
func (c Config) JudgeQuality(cells codec.Column) (coding Coding, isQuality, isCertain bool) {
	coding = c.judge(cells.Name(), readCodes(cells, column.LabelAt), c.Quality != "")
	return coding, coding != noQuality, c.Quality != "" || coding == opcDA || coding == opcUA || coding == inWords && !isVague(cells.Name())
}

// habits is what a Joiner has found out about the way in which readings are written. It is stored.
type habits struct {
	Summer summer
	// Notation is that of the times so far.
	Notation Notation
	// Codings are of the columns that the history did not have. Bad counts the lines that each column has marked.
	Codings map[string]Coding
	Bad     map[string]int64
	// BadSeen has the fingerprints of the last of those lines, the newer ones first, so that a repeat is not counted.
	BadSeen [2]map[uint64]bool
}

// mostQualities bounds the columns that are remembered, as senders choose their names.
const mostQualities = 10_000

// applyQuality turns the values whose quality is bad into outages. It returns the lines that each column has marked.
func (j *Joiner) applyQuality(b *codec.Batch, l *lines) (marked []badLines) {
	columns, h := append(slices.Clip(j.inputs), j.config.Target), &j.Habits
	if l.tags != nil {
		columns = j.config.Tags[1:]
	}
	for _, c := range b.Columns() {
		name := c.Name()
		of, ok := j.qualityOf(name, columns, l.tags != nil)
		if !ok {
			continue
		}
		cells, coding := readCodes(c, column.LabelAt), cmp.Or(j.config.Codings[name], h.Codings[name])
		if coding == allZero || coding == inWords {
			if coding = j.config.judge(name, cells, j.config.Quality != "" || coding == inWords); coding == noQuality {
				continue
			}
		}
		if h.Codings == nil {
			h.Codings = map[string]Coding{}
		}
		if len(h.Codings) < mostQualities {
			h.Codings[name] = coding
		}
		isBad, bad := make([]bool, len(cells.names)), []int(nil)
		for at, text := range cells.names {
			isBad[at] = coding.isBad(name, text)
		}
		for i, at := range cells.of {
			if isBad[at] {
				bad = append(bad, i)
			}
		}
		if bad == nil {
			continue
		}
		marked = append(marked, badLines{name, bad})
		for input := range l.values {
			if l.tags != nil || of == "" || of == j.inputs[input] {
				l.values[input] = withOutages(l.values[input], bad, l.tags != nil || of != "")
			}
		}
		if l.tags != nil || of == "" || of == j.config.Target {
			l.labels = withOutages(l.labels, bad, true)
		}
	}
	return marked
}

type badLines struct {
	column string
	lines  []int
}

// countBad counts the lines that have not been counted lately.
func (h *habits) countBad(l *lines, marked badLines) {
	const remembered = 1024
	if h.Bad == nil {
		h.Bad = map[string]int64{}
	} else if len(h.Bad) >= mostQualities {
		return
	}
	for _, i := range marked.lines {
		names := marked.column + "\x00" + l.groups.all()[l.groups.at(i)] + "\x00" + l.tags.all()[l.tags.at(i)]
		sum := mix(uint64(crc32.ChecksumIEEE([]byte(names))), uint64(l.times[i]))
		for input, values := range l.values {
			if values != nil {
				sum = mix(mix(sum, uint64(input)), math.Float64bits(values[i]))
			}
		}
		if h.BadSeen[0][sum] || h.BadSeen[1][sum] {
			continue
		} else if h.BadSeen[0] == nil || len(h.BadSeen[0]) >= remembered {
			h.BadSeen = [2]map[uint64]bool{{}, h.BadSeen[0]}
		}
		h.BadSeen[0][sum] = true
		h.Bad[marked.column]++
	}
}

// qualityOf is Config.QualityOf, which is too slow to ask for each message.
func (j *Joiner) qualityOf(name string, columns []string, isLong bool) (string, bool) {
	key := qualityKey{name, isLong}
	found, known := j.qualities[key]
	if !known {
		if found.of, found.ok = j.config.QualityOf(name, columns); j.qualities == nil || len(j.qualities) > mostQualities {
			j.qualities = map[qualityKey]qualityUse{}
		}
		j.qualities[key] = found
	}
	return found.of, found.ok
}

type qualityKey struct {
	name   string
	isLong bool
}

type qualityUse struct {
	of string
	ok bool
}

// withOutages returns a copy of a column. The quality of a whole wide line does not concern its empty cells, but a tag's own does.
func withOutages(values []float64, lines []int, emptyToo bool) []float64 {
	if values == nil {
		return nil
	}
	values = slices.Clone(values)
	for _, i := range lines {
		if emptyToo || !math.IsNaN(values[i]) {
			values[i] = Outage
		}
	}
	return values
}

// takeOutages leaves only numbers and NaN among the values.
func (l *lines) takeOutages() {
	for input, values := range l.values {
		if !slices.Contains(values, Outage) {
			continue
		} else if l.outages == nil {
			l.outages = make([][]bool, len(l.values))
		}
		l.values[input], l.outages[input] = slices.Clone(values), make([]bool, l.count)
		for i, value := range values {
			if value == Outage {
				l.values[input][i], l.outages[input][i] = math.NaN(), true
			}
		}
	}
}

func (h *habits) notes() []string {
	var total int64
	for _, count := range h.Bad {
		total += count
	}
	if total == 0 {
		return nil
	}
	return []string{fmt.Sprintf("bad or uncertain by %s, and so taken as gaps: %s", words.SomeOf(slices.Sorted(maps.Keys(h.Bad))), words.Plural(total, "reading"))}
}
