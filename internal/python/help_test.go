package python

import (
	"encoding/json"
	"flag"
	"os"
	"regexp"
	"testing"

	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/model/recipe"
)

const helpPath = "../../python/kernflow/_help.json"

var update = flag.Bool("update", false, "rewrite python/kernflow/_help.json")

func TestPythonsHelpIsThatOfTheFlags(t *testing.T) {
	flagName, help := regexp.MustCompile(`--[a-z-]+`), map[string]map[string]string{}
	for _, settings := range []recipe.Settings{recipe.LWLR{}, recipe.OLS{}, recipe.KPCA{}, recipe.Monitor{}} {
		help[settings.Method()] = map[string]string{}
		for _, info := range setting.Describe(settings) {
			help[settings.Method()][spell(info.Name)] = flagName.ReplaceAllStringFunc(info.Help, func(name string) string {
				if name == "--no-impute" {
					return "False"
				}
				return spell(name[2:])
			})
		}
	}
	want, err := json.MarshalIndent(help, "", " ")
	if want = append(want, '\n'); err == nil && *update {
		err = os.WriteFile(helpPath, want, 0o644)
	}
	if err != nil {
		t.Fatal(err)
	}
	if got, _ := os.ReadFile(helpPath); string(got) != string(want) {
		t.Errorf("%s is stale; run go test ./internal/python -update", helpPath)
	}
}
