package model

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/model/classify"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/model/drift"
	"github.com/kernflow/kernflow/internal/model/estimator"
	"github.com/kernflow/kernflow/internal/model/transform"
	"github.com/kernflow/kernflow/numerics"
)

// The layout is documented in docs/reference/model-file.md.
const (
	magic       = "KERNFLOW"
	fileVersion = 2
	preamble    = len(magic) + 4 + 4 + 8
)

// Encode returns the model's file.
func (m *Model) Encode() ([]byte, error) {
	pieces, err := m.EncodeBody(nil)
	if err != nil {
		return nil, err
	}
	sum := sha256.New()
	for _, piece := range pieces {
		sum.Write(piece)
	}
	return bytes.Join(append(pieces, sum.Sum(nil)), nil), nil
}

// EncodeBody returns the file in pieces, without the SHA-256 of them that ends it. That can take longer than a fit.
// It may use room, which may be nil, for the largest piece.
func (m *Model) EncodeBody(room []byte) ([][]byte, error) {
	p := m.parts()
	history, err := m.storedHistory()
	if err != nil {
		return nil, err
	}
	spec, err := json.Marshal(header{p.Spec, measured{p.labels, m.promised}, len(history)})
	if err != nil {
		return nil, err
	}
	state, err := p.marshal(room[:0])
	if err != nil {
		return nil, err
	}
	file := append(make([]byte, 0, preamble), magic...)
	file = binary.LittleEndian.AppendUint32(file, fileVersion)
	file = binary.LittleEndian.AppendUint32(file, uint32(len(spec)))
	file = binary.LittleEndian.AppendUint64(file, uint64(len(state)+len(history)))
	return [][]byte{file, spec, state, history}, nil
}

// IsFirstFormat reports whether a file is one that even the first release loads.
func IsFirstFormat(file []byte) bool { return bytes.HasPrefix(file, []byte(magic+"\x01\x00\x00\x00")) }

// header is a file's JSON.
type header struct {
	Spec
	measured
	// HistoryBytes is the length of the samples at the end of the state.
	HistoryBytes int `json:"history_bytes,omitempty"`
}

// measured is what the fit found out about the labels. Version 1 has it as a second JSON value, after the spec.
type measured struct {
	Labels drift.Range `json:"labels,omitzero"`
	RMSE   float64     `json:"rmse,omitempty"`
}

// marshal appends the encoding, the cases and each transform's state, after their lengths, and then the estimator's.
// With groups, it appends each one's name and model file, after their lengths.
func (p parts) marshal(state []byte) ([]byte, error) {
	if p.targets != nil {
		return targets(p.targets).marshal(state)
	} else if p.groups != nil {
		for _, name := range slices.Sorted(maps.Keys(p.groups)) {
			file, err := p.groups[name].Encode()
			if err != nil {
				return nil, err
			}
			state = appendPart(appendPart(state, []byte(name)), file)
		}
		return state, nil
	}
	if p.encoding != nil {
		part, err := json.Marshal(p.encoding)
		if err != nil {
			return nil, err
		}
		state = appendPart(state, part)
	}
	if p.Explain {
		part, err := codec.Encode(p.cases)
		if err != nil {
			return nil, err
		}
		state = appendPart(state, part)
	}
	for _, step := range p.transforms {
		part, err := step.MarshalBinary()
		if err != nil {
			return nil, err
		}
		state = appendPart(state, part)
	}
	if last, ok := p.estimator.(encoding.BinaryAppender); ok {
		return last.AppendBinary(state)
	}
	last, err := p.estimator.MarshalBinary()
	if len(state) == 0 {
		return last, err // it can be large, so it is not copied
	}
	return append(state, last...), err
}

// tooNew is the error for stored data that a later release may have written.
type tooNew string

func (e tooNew) Error() string { return string(e) }
func (tooNew) Unwrap() error   { return errors.ErrUnsupported }

// ReadFile also returns the file's bytes.
func ReadFile(path string) (*Model, []byte, error) {
	file, err := os.ReadFile(path)
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, nil, fmt.Errorf("cannot read the model file %s: %w", path, cause.Err)
	} else if err != nil {
		return nil, nil, err
	}
	m, err := Decode(file)
	if err != nil {
		return nil, nil, fmt.Errorf("%s %w", path, err)
	}
	return m, file, nil
}

// Decode reads a model's file. Its errors continue a sentence that begins with the file's name.
// If the file is intact but beyond this release, the error wraps [errors.ErrUnsupported].
func Decode(file []byte) (*Model, error) { return decode(file, alone) }

// nesting says where a model's file is, which bounds what it may have inside it.
type nesting int

const (
	alone nesting = iota
	inTarget
	inGroup
)

func decode(file []byte, place nesting) (*Model, error) {
	if len(file) == 0 || !bytes.HasPrefix([]byte(magic), file[:min(len(file), len(magic))]) {
		return nil, errors.New("is not a kernflow model file; make one with `kernflow fit`")
	}
	cut := fmt.Errorf("is cut short after %d bytes; copy it again, or fit the model again", len(file))
	if len(file) < preamble+sha256.Size {
		return nil, cut
	}
	body, sum := file[:len(file)-sha256.Size], file[len(file)-sha256.Size:]
	version := binary.LittleEndian.Uint32(file[8:])
	specSize, stateSize := uint64(binary.LittleEndian.Uint32(file[12:])), binary.LittleEndian.Uint64(file[16:])
	rest, intact := uint64(len(body)-preamble), sha256.Sum256(body) == [sha256.Size]byte(sum)
	switch {
	case intact && (version < 1 || version > fileVersion):
		return nil, tooNew(fmt.Sprintf("has format version %d, and this release reads up to %d; upgrade kernflow", version, fileVersion))
	case specSize > rest || stateSize > rest-specSize:
		return nil, cut
	case !intact || specSize+stateSize != rest:
		return nil, errors.New("is damaged: its checksum does not match; copy it again, or fit the model again")
	}
	m, err := unmarshal(body[preamble:][:specSize], body[preamble:][specSize:], place)
	if err != nil {
		return nil, tooNew("cannot be read, and may need a newer kernflow: " + err.Error())
	}
	return m, nil
}

func unmarshal(text, state []byte, place nesting) (*Model, error) {
	var h header
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&h); err != nil {
		return nil, err
	} else if h.By != "" && place == inGroup {
		return nil, errors.New("it has groups of its own")
	} else if h.Targets != nil && place != alone {
		return nil, errors.New("it has targets of its own")
	}
	if rest := bytes.TrimSpace(text[decoder.InputOffset():]); len(rest) > 0 {
		if err := json.Unmarshal(rest, &h.measured); err != nil {
			return nil, err
		}
	}
	var history *codec.Batch
	if end := len(state) - h.HistoryBytes; end < 0 || end > len(state) {
		return nil, errors.New("its samples are cut short")
	} else if end < len(state) {
		var err error
		if history, err = codec.Decode(state[end:]); err != nil {
			return nil, err
		}
		state = state[:end]
	}
	p := parts{Spec: h.Spec, labels: h.Labels}
	if err := cmp.Or(p.conditionSource().Check(), p.checkSeries(), p.unmarshal(state)); err != nil {
		return nil, err
	}
	m := newModel(p).Promising(h.RMSE).WithHistory(history)
	columns := m.SampleColumns()
	if m.By != "" {
		columns = append(columns, m.By)
	}
	if len(column.NameSet(columns)) != len(columns) || (m.Target != "") != m.Predicts() || (m.Diagnostics || m.Near != nil) && m.Method != LWLR ||
		slices.ContainsFunc(m.Categories, func(name string) bool { return !slices.Contains(m.Features, name) || slices.Contains(m.Near, name) }) ||
		len(m.Words()) != 0 && len(m.Words()) != 2 || !slices.Contains([]string{"", KeepAll, KeepNone}, m.Keep) {
		return nil, errors.New("its columns are not consistent")
	}
	// Answering a batch without rows shows whether the names suit the state.
	empty, err := codec.NewBatch(column.Split(numerics.Matrix{Cols: len(columns)}, columns)...)
	if err == nil {
		_, err = m.Answer(context.Background(), empty)
	}
	return m, err
}

// checkSeries makes sure that the rows of a stored series are those that the model takes.
func (s Spec) checkSeries() error {
	c := s.Series
	if c == nil {
		return nil
	} else if err := c.Check(); err != nil {
		return err
	} else if !slices.Equal(slices.Concat(c.Features, c.Derived()), s.Features) || !slices.Equal(c.Near, s.Near) || cmp.Or(c.ByTag, c.By) != s.By || c.When != s.When || c.Target != s.Target || c.Weight != s.Weight {
		return errors.New("its series does not suit its columns")
	}
	return nil
}

// unmarshal is the reverse of marshal. The spec says which steps there are.
func (p *parts) unmarshal(state []byte) (err error) {
	if p.Targets != nil {
		p.targets, err = unmarshalTargets(p.Targets, state)
		return err
	} else if p.By != "" {
		p.groups, err = unmarshalGroups(state)
		return err
	}
	if p.Encodes() {
		p.encoding, err = transform.Unmarshal(cutPart(&state), p.Inputs(), p.Categories)
		if err != nil {
			return err
		}
	}
	if p.Explain {
		if p.cases, err = codec.Decode(cutPart(&state)); err != nil || !p.Predicts() {
			return errors.New("its cases are damaged")
		}
	}
	if p.Method != KPCA || len(p.Classes) == 0 {
		p.estimator, err = p.unmarshalMethod(state)
		return err
	}
	projection, err := p.unmarshalMethod(cutPart(&state))
	if err != nil {
		return err
	}
	fit, err := classify.Unmarshal(state)
	if err != nil {
		return err
	}
	scores := projection.Results().Names(column.Score)
	if fit.Inputs() != len(scores) || fit.Classes() != len(p.Classes) {
		return errors.New("the stored classifier does not suit the components")
	}
	p.transforms, p.estimator = []Transform{projection}, estimator.Classifier(scores, p.Classes, fit)
	return nil
}

func unmarshalGroups(state []byte) (map[string]*Model, error) {
	models := map[string]*Model{}
	for len(state) > 0 {
		name := string(cutPart(&state))
		m, err := decode(cutPart(&state), inGroup)
		if err != nil {
			return nil, fmt.Errorf("its group %.60q %w", name, err)
		}
		models[name] = m
	}
	if len(models) == 0 {
		return nil, errors.New("it has no groups")
	}
	return models, nil
}

func appendPart(state, part []byte) []byte {
	return append(binary.LittleEndian.AppendUint64(state, uint64(len(part))), part...)
}

// cutPart takes a length and that many bytes from the front of state, or returns nil, which no step accepts.
func cutPart(state *[]byte) (part []byte) {
	if len(*state) >= 8 && binary.LittleEndian.Uint64(*state) <= uint64(len(*state)-8) {
		end := 8 + binary.LittleEndian.Uint64(*state)
		part, *state = (*state)[8:end], (*state)[end:]
	}
	return part
}

func (p *parts) unmarshalRegression(columns estimator.Regression, state []byte) (estimator.Learner, error) {
	if p.Method == OLS {
		fit, err := numerics.UnmarshalOLS(state)
		return columns.OLS(fit), err
	}
	fit, err := numerics.UnmarshalLWLR(state)
	if err == nil && cmp.Or(fit.Config().Family, numerics.Gaussian) != cmp.Or(p.Family, numerics.Gaussian) {
		err = errors.New("its family does not suit its fit")
	}
	return columns.LWLR(fit), err
}

func (p *parts) unmarshalMethod(state []byte) (estimator.Estimator, error) {
	switch p.Method {
	case LWLR, OLS:
		columns := p.Regression(p.encoding)
		if p.Band == 0 {
			return p.unmarshalRegression(columns, state)
		}
		band, err := p.unmarshalRegression(columns.ForBand(p.Band), cutPart(&state))
		fit, failed := p.unmarshalRegression(columns, state)
		return estimator.Banded(fit, band), cmp.Or(err, failed)
	case KPCA:
		fit, err := numerics.UnmarshalKPCA(state)
		return estimator.KPCA(p.Encoded(p.encoding), fit), err
	case Monitor:
		return estimator.UnmarshalMonitor(p.Encoded(nil), p.Categories, state)
	}
	return nil, fmt.Errorf("the method %q is unknown", p.Method)
}
