package setting

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
)

func TestOnlyTheCommandLineSeesFlags(t *testing.T) {
	inner := Invalidf("{svm-c} of %s: %w", "{users-text}", io.EOF)
	err := fmt.Errorf("a.csv: %w", WithAdvice(inner, "try --%s", "exact"))
	if got, want := err.Error(), "a.csv: svm-c of {users-text}: EOF"; got != want {
		t.Errorf("a program reads %q, want %q", got, want)
	}
	if got, want := WithFlags(err), "a.csv: --svm-c of {users-text}: EOF; try --exact"; got != want {
		t.Errorf("the command line shows %q, want %q", got, want)
	}
	if !IsInvalid(err) || !errors.Is(err, io.EOF) || IsInvalid(Errorf("{span} is too narrow for these rows")) {
		t.Error("the error has lost its kind or its cause")
	}
}

func TestEachFrontEndSpellsItsOwnWay(t *testing.T) {
	upper := Speller(strings.ToUpper)
	err := WithAdvice(Errorf("%s is in {features}: %w", Name("near"), Invalidf("{span} is %q", "{span}")), "try {landmarks} %d", 9)
	if got, want := upper.Error(err), `NEAR is in FEATURES: SPAN is "{span}"; try LANDMARKS 9`; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got, want := err.Error(), `near is in features: span is "{span}"`; got != want {
		t.Errorf("a program reads %q, want %q", got, want)
	}
}
