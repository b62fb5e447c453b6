package model

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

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
	spec, err := json.Marshal(m.Spec)
	if err != nil {
		return nil, err
	}
	state, err := m.fitted.MarshalBinary()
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

// Decode reads a model's file. Its errors continue a sentence that begins with the file's name.
func Decode(file []byte) (*Model, error) {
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
	m, err := restore(body[preamble:][:specSize], body[preamble:][specSize:])
	if err != nil {
		return nil, fmt.Errorf("cannot be read, and may need a newer kernflow: %w", err)
	}
	return m, nil
}

func restore(spec, state []byte) (m *Model, err error) {
	m = &Model{}
	decoder := json.NewDecoder(bytes.NewReader(spec))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&m.Spec); err != nil {
		return nil, err
	}
	switch m.Method {
	case LWLR:
		var fit lwlr
		fit.LWLR, err = numerics.UnmarshalLWLR(state)
		m.fitted = fit
	case OLS:
		var fit ols
		fit.OLS, err = numerics.UnmarshalOLS(state)
		m.fitted = fit
	case KPCA:
		if len(m.Classes) > 0 {
			m.fitted, err = restoreClassifying(m.Spec, state)
			break
		}
		var fit kpca
		fit.KPCA, err = numerics.UnmarshalKPCA(state)
		m.fitted = fit
	default:
		err = fmt.Errorf("the method %q is unknown", m.Method)
	}
	if err != nil {
		return nil, err
	}
	if columns := m.SampleColumns(); len(nameSet(columns)) != len(columns) || (m.Target == "") != (m.Method == KPCA) || m.Diagnostics && m.Method != LWLR ||
		!slices.Contains([]string{"", KeepAll, KeepNone}, m.Keep) {
		return nil, errors.New("its columns are not consistent")
	}
	// No rows are enough to show that the names suit the state.
	_, err = m.fitted.answer(context.Background(), m.Spec, numerics.Matrix{Cols: len(m.Features)})
	return m, err
}
