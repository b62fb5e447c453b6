package feedback

import (
	"slices"
	"strings"
	"testing"
)

func TestANoticeSpellsSettingsAndLeavesUsersTextAlone(t *testing.T) {
	var got []string
	r := Reporter{Notice: func(text string) { got = append(got, text) }}
	r.Noticef("name %s in {features}", "mass {kg}")
	r.Spell = strings.ToUpper
	r.Noticef("name %s in {features}", "mass {kg}")
	if want := []string{"name mass {kg} in --features", "name mass {kg} in FEATURES"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
