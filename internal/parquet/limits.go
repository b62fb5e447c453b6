package parquet

import "fmt"

// Limits on input. docs/parquet.md states them.
const (
	maxColumns     = 1 << 18
	maxListItems   = 1 << 20 // row groups, or any other list in the metadata
	maxFooterBytes = 256 << 20
	maxHeaderBytes = 16 << 20
	maxPageBytes   = 256 << 20

	// The pages held at one time may take freeExpansion plus expansionRatio
	// times the file's size.
	freeExpansion  = 128 << 20
	expansionRatio = 1024
	maxExpansion   = 16 << 30
)

// damaged describes input that contradicts itself.
func damaged(format string, args ...any) error {
	return fmt.Errorf("%s, so the Parquet file is damaged; write or copy it again", fmt.Sprintf(format, args...))
}

var errShortPage = damaged("a page holds fewer values than it states")

// budget counts the memory that the open pages of all columns take.
type budget struct{ used, allowed int64 }

// account is the part of a budget that one page takes.
type account struct {
	budget *budget
	size   int64
}

// charge is called before the memory is allocated.
func (a *account) charge(size int64) error {
	if size > a.budget.allowed-a.budget.used {
		return fmt.Errorf("the pages would expand to more than the %d MiB allowed for a file of this size; write smaller pages or row groups", a.budget.allowed>>20)
	}
	a.budget.used += size
	a.size += size
	return nil
}

func (a *account) release() {
	a.budget.used -= a.size
	a.size = 0
}
