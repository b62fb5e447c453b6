package model

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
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

// The layout is documented in docs/model-file.md.
const (
	magic       = "KERNFLOW"
	fileVersion = 1
	preamble    = len(magic) + 4 + 4 + 8
)

// Encode returns the model's file.
func (m *Model) Encode() ([]byte, error) {
	spec, err := m.header()
	if err != nil {
		return nil, err
	}
	state, err := m.state()
	if err != nil {
		return nil, err
	}
	file := append(make([]byte, 0, preamble+len(spec)+len(state)+sha256.Size), magic...)
	file = binary.LittleEndian.AppendUint32(file, fileVersion)
	file = binary.LittleEndian.AppendUint32(file, uint32(len(spec)))
	file = binary.LittleEndian.AppendUint64(file, uint64(len(state)))
	file = append(append(file, spec...), state...)
	sum := sha256.Sum256(file)
	return append(file, sum[:]...), nil
}

// extras follow the spec, as a second JSON value. Readers ignore the fields that they do not know, and the first release all.
type extras struct {
	Labels drift.Range `json:"labels,omitzero"`
	RMSE   float64     `json:"rmse,omitempty"`
}

func (m *Model) header() ([]byte, error) {
	spec := m.Spec
	if m.tracking != nil {
		spec.Correction = new(*m.Correction)
		spec.Correction.State = m.errorState()
	}
	header, err := json.Marshal(spec)
	if more := (extras{m.guard.Range, m.promised}); err == nil && more != (extras{}) {
		text, err := json.Marshal(more)
		return append(header, text...), err
	}
	return header, err
}

// state is the encoding and each transform's state, after their lengths, and then the estimator's.
func (m *Model) state() ([]byte, error) {
	if m.groups != nil {
		return m.groups.state()
	}
	var state []byte
	var parts []func() ([]byte, error)
	if m.encoding != nil {
		parts = append(parts, func() ([]byte, error) { return json.Marshal(m.encoding) })
	}
	for _, step := range m.transforms {
		parts = append(parts, step.MarshalBinary)
	}
	for _, marshal := range parts {
		part, err := marshal()
		if err != nil {
			return nil, err
		}
		state = appendPart(state, part)
	}
	last, err := m.estimator.MarshalBinary()
	if state == nil {
		return last, err // it can be large, so it is not copied
	}
	return append(state, last...), err
}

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
func Decode(file []byte) (*Model, error) { return decode(file, true) }

func decode(file []byte, allowGroups bool) (*Model, error) {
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
	case intact && version != fileVersion:
		return nil, fmt.Errorf("has format version %d, and this release reads up to %d; upgrade kernflow", version, fileVersion)
	case specSize > rest || stateSize > rest-specSize:
		return nil, cut
	case !intact || specSize+stateSize != rest:
		return nil, errors.New("is damaged: its checksum does not match; copy it again, or fit the model again")
	}
	m, err := restore(body[preamble:][:specSize], body[preamble:][specSize:], allowGroups)
	if err != nil {
		return nil, fmt.Errorf("cannot be read, and may need a newer kernflow: %v", err) //nolint:errorlint // a stored setting is not the caller's mistake
	}
	return m, nil
}

func restore(spec, state []byte, allowGroups bool) (*Model, error) {
	m := &Model{}
	decoder := json.NewDecoder(bytes.NewReader(spec))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&m.Spec); err != nil {
		return nil, err
	} else if m.By != "" && !allowGroups {
		return nil, errors.New("it has groups of its own")
	}
	var more extras
	if rest := bytes.TrimSpace(spec[decoder.InputOffset():]); len(rest) > 0 {
		if err := json.Unmarshal(rest, &more); err != nil {
			return nil, err
		}
	}
	m.guard.Range, m.promised = more.Labels, more.RMSE
	if err := cmp.Or(m.checkSeries(), m.restoreSteps(state)); err != nil {
		return nil, err
	}
	m = m.WithCorrection(m.Correction)
	columns := m.SampleColumns()
	if m.By != "" {
		columns = append(columns, m.By)
	}
	if len(column.NameSet(columns)) != len(columns) || (m.Target != "") != m.Predicts() || (m.Diagnostics || m.Near != nil) && m.Method != LWLR ||
		slices.ContainsFunc(m.Categories, func(name string) bool { return !slices.Contains(m.Features, name) || slices.Contains(m.Near, name) }) ||
		!slices.Contains([]string{"", KeepAll, KeepNone}, m.Keep) {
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
	} else if !slices.Equal(slices.Concat(c.Features, c.Derived()), s.Features) || !slices.Equal(c.Near, s.Near) || c.By != s.By || c.Target != s.Target || c.Weight != s.Weight {
		return errors.New("its series does not suit its columns")
	}
	return nil
}

// restoreSteps is the reverse of state. The spec says which steps there are.
func (m *Model) restoreSteps(state []byte) (err error) {
	if m.By != "" {
		m.groups, err = restoreGroups(state)
		return err
	}
	if m.Encodes() {
		m.encoding, err = transform.Unmarshal(cutPart(&state), m.Inputs(), m.Categories)
		if err != nil {
			return err
		}
	}
	if m.Method != KPCA || len(m.Classes) == 0 {
		m.estimator, err = m.restoreMethod(state)
		return err
	}
	projection, err := m.restoreMethod(cutPart(&state))
	if err != nil {
		return err
	}
	fit, err := classify.Unmarshal(state)
	if err != nil {
		return err
	}
	scores := projection.Results().Names(column.Score)
	if fit.Inputs() != len(scores) || fit.Classes() != len(m.Classes) {
		return errors.New("the stored classifier does not suit the components")
	}
	m.transforms, m.estimator = []Transform{projection}, estimator.Classifier(scores, m.Classes, fit)
	return nil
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

func (m *Model) restoreRegression(columns estimator.Regression, state []byte) (estimator.Learner, error) {
	if m.Method == OLS {
		fit, err := numerics.UnmarshalOLS(state)
		return columns.OLS(fit), err
	}
	fit, err := numerics.UnmarshalLWLR(state)
	return columns.LWLR(fit), err
}

func (m *Model) restoreMethod(state []byte) (estimator.Estimator, error) {
	switch m.Method {
	case LWLR, OLS:
		columns := m.Regression(m.encoding)
		if m.Band == 0 {
			return m.restoreRegression(columns, state)
		}
		band, err := m.restoreRegression(columns.ForBand(m.Band), cutPart(&state))
		fit, failed := m.restoreRegression(columns, state)
		return estimator.Banded(fit, band), cmp.Or(err, failed)
	case KPCA:
		fit, err := numerics.UnmarshalKPCA(state)
		return estimator.KPCA(m.Encoded(m.encoding), fit), err
	case Monitor:
		fit, err := numerics.UnmarshalMonitor(state)
		return estimator.Monitor(m.Features, fit), err
	}
	return nil, fmt.Errorf("the method %q is unknown", m.Method)
}
