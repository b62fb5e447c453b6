package postgres

import (
	"errors"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"
)

// The classes and codes are those of PostgreSQL's appendix "Error Codes".
var (
	// passingClasses are outages, conflicts, lack of resources, and a standby that does not take writes.
	passingClasses = []string{"08", "25", "40", "53", "55", "57", "58"}
	// setupClasses are faults of the login, privileges, schema, configuration or server, which any row would meet.
	setupClasses = []string{"0A", "0L", "0P", "26", "28", "2B", "2D", "3B", "3D", "3F", "42", "F0", "HV", "XX"}
)

const (
	sequenceExhausted = "2200H"
	untranslatable    = "22P05"
	noSchema          = "3F000"
	noPrivilege       = "42501"
)

func codeOf(err error) string {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusal.Code
	}
	return ""
}

// isDenied reports whether the role may not use or create something.
func isDenied(err error) bool { return codeOf(err) == noPrivilege || codeOf(err) == noSchema }

// noPlace says that a row has a value which no column takes.
type noPlace struct{ error }

// isDataFault reports whether an error comes from what was sent. It goes by exclusion, as a trigger may raise any code.
func isDataFault(err error) bool {
	if _, ok := errors.AsType[noPlace](err); ok {
		return true
	}
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || refusal.Code == sequenceExhausted || refusal.Code == noPrivilege || slices.Contains(passingClasses, refusal.Code[:2]) {
		return false
	}
	return refusal.Routine == "exec_stmt_raise" || !slices.Contains(setupClasses, refusal.Code[:2])
}
