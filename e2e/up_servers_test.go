//go:build unix

package e2e

import (
	"fmt"
	"math"
	"strings"
	"testing"
)

func TestAPlantHasEveryRowOnceThroughKillsAnEditARefitAndARollback(t *testing.T) {
	t.Parallel()
	gateway := newMosquitto(t, withLogin)
	database, url := newPostgres(t)
	c := newChaos(newPlantRig(t))
	c.env = append(c.env, "DATABASE="+url)
	values := func(id int) (x, z float64) {
		x = math.Sin(float64(id * id))
		return x, x + 0.05*math.Sin(float64(7*id*id))
	}
	table := func(from, to int, slope float64) (text string) {
		for id := from; id < to; id++ {
			x, z := values(id)
			text += fmt.Sprintf("%d,%v,%v,%v\n", 1772323200+id, x, z, slope*x)
		}
		return text
	}
	c.write("history.csv", "time,x,z,y\n"+table(-400, 0, 1))
	c.write("lab.csv", "time,x,z,y\n"+table(-200, 0, 1.5))
	plant := func(more string) string {
		return fmt.Sprintf(`sources:
  sensors: mqtt://plant:hunter2@%s/plant/#
  lab: {from: lab.csv, follow: true}
x-all: &all {samples: history.csv, from: sensors, ack-wait: 1s}
models:
  plain: {<<: *all, method: ols, target: y, features: x, learn: lab, to: {out: "${DATABASE}", table: plain}}
  lagged: {<<: *all, method: lwlr, neighbors: 50, target: y, features: x, time: time, lags: 1, to: {out: "${DATABASE}", table: lagged}%s}
  watch: {<<: *all, method: monitor, features: [x, z], time: time, to: {out: "${DATABASE}", table: watch}}
`, gateway.address, more)
	}
	c.write("kernflow.yaml", plant(""))
	up := c.up("--listen " + c.address())
	c.keep("worker", "worker")
	c.awaitLog(up, "subscribed")
	client := gateway.mqttClient("test", nil)
	send := func(id int) {
		x, z := values(id)
		gateway.confirm(client.Publish("plant/rows", 1, false, fmt.Sprintf(`{"id":%d,"time":%d,"x":%v,"z":%v}`, id, 1772323200+id, x, z)))
	}
	round := map[string]int{}
	sent := whileSending([]string{"up", "worker", "edit", "refit", "postgres", "up", "rollback"}, func(step string) {
		switch round[step]++; step {
		case "up":
			up.kill()
			up = c.up("--listen " + c.address())
		case "worker":
			c.kill(step, 0)
		case "postgres":
			database.crashPostgres()
		case "edit":
			c.awaitLog(up, "subscribed")
			c.edit(up, plant(fmt.Sprint(", interval: 0.", 7+round[step])), "msg=pushed model=lagged")
		case "refit":
			eventually(t, "the refit is pushed", func() bool { return strings.Contains(c.run("kernflow model refit plain"), "so it is pushed") })
		case "rollback":
			c.awaitLog(up, "broker ready")
			c.run("kernflow model rollback plain")
		}
	}, send)
	send(sent)
	sent++
	for _, name := range []string{"plain", "lagged", "watch"} {
		eventually(t, name+" has the last row", func() bool { return database.sql(url, "SELECT max(id)::text FROM "+name) == fmt.Sprint(sent-1) })
		if got, want := database.sql(url, "SELECT concat_ws(' ', count(*), count(DISTINCT id)) FROM "+name), fmt.Sprint(sent, sent); got != want {
			t.Errorf("%s has %s rows and ids, want %s", name, got, want)
		}
	}
	// Only the very first row lacks its lag, whatever was killed or pushed.
	if got := database.sql(url, "SELECT concat_ws(' ', count(*) - count(prediction), count(upper) > 0) FROM lagged"); got != "1 t" {
		t.Errorf("rows without an answer, and whether the edit's column came: %s", got)
	}
	var by []string
	for _, v := range c.versions("plain") {
		by = append(by, v.By)
	}
	if got := strings.Join(by, " "); got != "up refit rollback refit rollback" {
		t.Errorf("the versions are by %s", got)
	}
	t.Log(sent, "rows in each of three tables")
}
