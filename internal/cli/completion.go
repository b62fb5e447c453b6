package cli

import (
	"fmt"
	"strings"

	"github.com/kernflow/kernflow/internal/cli/program"
)

type completionCmd struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

func (completionCmd) Help() string {
	return `Examples:

	echo 'source <(kernflow completion bash)' >> ~/.bashrc
	echo 'source <(kernflow completion zsh)' >> ~/.zshrc
	kernflow completion fish > ~/.config/fish/conf.d/kernflow.fish`
}

// completionLines make a shell ask the command itself, which answers when COMP_LINE is set.
var completionLines = map[string]string{
	"bash": "complete -o default -C NAME NAME",
	"zsh":  "complete -o default -C NAME NAME",
	"fish": "complete -c NAME -a '(COMP_LINE=(commandline -cp) NAME)'",
}

func (c *completionCmd) Run(e *program.Env) error {
	var script strings.Builder
	if c.Shell == "zsh" {
		script.WriteString("(( $+functions[compdef] )) || { autoload -U compinit && compinit }\nautoload -U +X bashcompinit && bashcompinit\n")
	}
	for _, name := range []string{"kernflow", "ingest", "worker", "sink"} {
		script.WriteString(strings.ReplaceAll(completionLines[c.Shell], "NAME", name) + "\n")
	}
	_, err := fmt.Fprint(e.Stdout, script.String())
	return err
}
