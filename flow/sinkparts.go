package flow

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kernflow/kernflow/flow/internal/delta"
	"github.com/kernflow/kernflow/internal/base/durable"
)

// The parts of a sink's state that do not fit its checkpoint are in files beside it.
const (
	layerSuffix      = ".kernflow-state"
	inlinePartsBytes = 8 << 10
)

func (s *sink) restoreParts() (err error) {
	s.parts, err = delta.Load(s.at.Parts, func(layer string) ([]byte, error) {
		return os.ReadFile(filepath.Join(s.config.Dir, filepath.Base(layer)))
	})
	if err == nil && s.config.RestoreParts != nil {
		err = s.config.RestoreParts(s.parts.Parts())
	}
	if err != nil {
		return fmt.Errorf("the checkpoint in %s cannot be read: %w; restore the whole folder, or delete it to start again", s.config.Dir, err)
	}
	return nil
}

func (s *sink) saveParts() error {
	if s.config.SaveParts == nil {
		return nil
	}
	changed, err := s.config.SaveParts()
	if err != nil {
		return err
	}
	s.at.Parts, err = s.parts.Save(changed, inlinePartsBytes, func(layer []byte) (string, error) {
		name := rand.Text()[:12] + layerSuffix
		s.swept = false
		return name, durable.WriteFile(filepath.Join(s.config.Dir, name), bytes.NewReader(layer))
	})
	if s.at.Parts.Layers != nil || s.at.Parts.Newest != nil {
		s.at.Version = versionWithParts
	}
	return err
}

// sweepParts deletes the layers that the stored checkpoint does not name, including those that a killed sink left.
func (s *sink) sweepParts() error {
	if s.swept || s.config.SaveParts == nil {
		return nil
	}
	files, err := os.ReadDir(s.config.Dir)
	if err != nil {
		return err
	}
	for _, file := range files {
		if strings.HasSuffix(file.Name(), layerSuffix) && !slices.Contains(s.at.Parts.Layers, file.Name()) {
			if err := os.Remove(filepath.Join(s.config.Dir, file.Name())); err != nil {
				return err
			}
		}
	}
	s.swept = true
	return nil
}
