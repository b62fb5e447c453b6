package remote

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
)

// RefusedFile is the name of the file, beside a checkpoint, for what a server would not take.
const RefusedFile = "refused.jsonl"

// TooLarge marks an error that is the fault of the first unconfirmed message alone, so that later ones may pass.
func TooLarge(err error) error { return tooLarge{err} }

type tooLarge struct{ error }

func (t tooLarge) Unwrap() error { return t.error }

// AppendRefused adds a line of JSON for each record. It comes before the position moves on,
// so after a crash the file may have a record twice, but never lacks one.
func AppendRefused[T any](path string, records ...T) error {
	var lines bytes.Buffer
	for _, record := range records {
		if err := json.NewEncoder(&lines).Encode(record); err != nil {
			return Permanent(err)
		}
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = lines.WriteTo(file)
	return errors.Join(err, file.Sync(), file.Close())
}
