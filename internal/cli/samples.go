package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/durable"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/table"
)

// read loads the samples, and completes the spec.
func (f *sampleFlags) read(e *env, spec *model.Spec) (*model.SampleSet, error) {
	r, err := f.open(e, f.Samples)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	if err := f.chooseFeatures(e, r, spec); err != nil {
		return nil, err
	}
	return readSamples(e, r, *spec)
}

func readSamples(e *env, r *table.Reader, spec model.Spec) (*model.SampleSet, error) {
	set := model.NewSampleSet(spec)
	return set, eachBatch(e, r, spec, func(batch *codec.Batch) error {
		// Room for the whole file at once spares copies of a large matrix.
		if read, total := r.Progress(); read > 0 && (set.X.Rows+batch.Rows())*set.X.Cols > cap(set.X.Data) {
			set.Reserve(int(float64(set.X.Rows+batch.Rows()) * min(1.05*float64(total)/float64(read), 256)))
		}
		if err := set.Add(batch); err != nil {
			return fmt.Errorf("the samples' %w", err)
		}
		return nil
	})
}

// readError names its file already.
type readError struct{ error }

func (r readError) Unwrap() error { return r.error }

func eachBatch(e *env, r *table.Reader, spec model.Spec, take func(*codec.Batch) error) error {
	fields, err := sampleFields(r, spec)
	if err == nil && spec.Label != "" {
		fields = append(fields, table.Field{Name: spec.Label})
		fields[len(fields)-1].Column, err = r.Find(spec.Label)
	}
	if err != nil {
		return readError{err}
	}
	r.Select(fields)
	for {
		batch, err := r.Next(e.ctx, 1<<16)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return readError{err}
		}
		if err := take(batch); err != nil {
			return err
		}
	}
}

// sampleStream is samples that a fit can go through several times.
type sampleStream struct {
	each    model.SampleStream
	dropped int
	close   func()
}

// stream completes the spec. If lean, every pass reads the file again instead of holding it.
func (f *sampleFlags) stream(e *env, spec *model.Spec, lean bool) (*sampleStream, error) {
	if !lean {
		set, err := f.read(e, spec)
		if err != nil {
			return nil, err
		}
		return &sampleStream{each: set.Stream, dropped: set.Dropped, close: func() {}}, nil
	}
	remove, err := f.makeRereadable(e)
	if err != nil {
		return nil, err
	}
	r, err := f.open(e, f.Samples)
	if err == nil {
		defer r.Close()
		err = f.chooseFeatures(e, r, spec)
	}
	if err != nil {
		remove()
		return nil, err
	}
	s := &sampleStream{close: remove}
	// The notices have been given, but only the first pass will meet the bad rows.
	pass := e.silenced()
	pass.log = e.log
	s.each = func(yield func(*model.SampleSet) error) error {
		r, err := f.open(pass, f.Samples)
		if pass = e.silenced(); err != nil {
			return readError{err}
		}
		defer r.Close()
		set, bar := model.NewSampleSet(*spec), startProgress(e, r, true)
		defer bar.finish()
		return eachBatch(e, r, *spec, func(batch *codec.Batch) error {
			set.Empty()
			if err := set.Add(batch); err != nil {
				return err
			}
			s.dropped = set.Dropped
			bar.sent(batch.Rows())
			defer bar.done(bar.read.Load())
			return yield(set)
		})
	}
	return s, nil
}

// makeRereadable copies samples that come through a pipe, which can be read only once.
func (f *sampleFlags) makeRereadable(e *env) (remove func(), err error) {
	if _, missing := os.Stat(f.Samples); isRegular(f.Samples) || errors.Is(missing, os.ErrNotExist) && f.Samples != "-" {
		return func() {}, nil
	}
	dir, err := os.MkdirTemp("", "kernflow-")
	if err != nil {
		return nil, err
	}
	remove = func() { _ = os.RemoveAll(dir) }
	if f.Samples, err = await(e.ctx, func() (string, error) { return keepCopy(f.Samples, dir) }); err != nil {
		remove()
	}
	return remove, err
}

func keepCopy(path, dir string) (string, error) {
	from := os.Stdin
	if path != "-" {
		var err error
		if from, err = os.Open(path); err != nil {
			return "", err
		}
		defer from.Close()
	}
	copied := filepath.Join(dir, filepath.Base(fileName(path)))
	return copied, durable.WriteFile(copied, from)
}
