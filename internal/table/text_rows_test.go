package table

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func wantSameTable(t *testing.T, text, clean string) {
	t.Helper()
	want, err := showFile(t, save(t, "clean.csv", clean), Options{EveryRow: true})
	must(t, err)
	got, err := showFile(t, save(t, "saved.csv", text), Options{})
	if err != nil || got != want {
		t.Errorf("%q … %q\ngave … %q, %v", text[:min(len(text), 80)], text[max(len(text)-120, 0):], got[max(len(got)-120, 0):], err)
	}
}

// noisyRows returns rows of a label and three numbers, and the sums of those.
func noisyRows(seed uint64, n int, label string) (rows string, sum [3]float64) {
	random := rand.New(rand.NewPCG(seed, 1))
	var text strings.Builder
	for range n {
		text.WriteString(label)
		for j := range sum {
			x := float64(2000*(j+1)+random.IntN(1500)) / 100
			sum[j] += x
			fmt.Fprintf(&text, ",%.2f", x)
		}
		text.WriteByte('\n')
	}
	return text.String(), sum
}

func TestSummariesAreNoSamples(t *testing.T) {
	const header = "k,a,b,c\n"
	line := func(label string, sum [3]float64, n int) string {
		return fmt.Sprintf("%s,%.2f,%.2f,%.2f\n", label, sum[0]/float64(n), sum[1]/float64(n), sum[2]/float64(n))
	}
	for seed, n := range []int{9, 40, 300, talliedCells/4 + 500} {
		rows, sum := noisyRows(uint64(seed), n, "p")
		for _, label := range []string{"Average", "Yhteensä", ""} {
			wantSameTable(t, header+rows+line(label, sum, 1)+line(label, sum, n), header+rows)
			if n < 1000 {
				wantSameTable(t, header+rows+"\n"+line(label, sum, n), header+rows)
			}
		}
		wantSameTable(t, header+rows+line("Mean", sum, n)+fmt.Sprintf("n,%d,%[1]d,%[1]d\n", n), header+rows)
		few, fewSum := noisyRows(8, 4, "r")
		wantSameTable(t, header+few+line("yht.", fewSum, 1)+few+line("r ka", fewSum, 4)+rows, header+few+few+rows)
		more, moreSum := noisyRows(9, 20, "q")
		wantSameTable(t, header+rows+line("p Total", sum, 1)+more+line("q yht.", moreSum, 1), header+rows+more)
	}
}

func TestSamplesAreNotTakenForSummariesOrHeadings(t *testing.T) {
	tables := []string{
		"x,y\n1,2\n2,4\n3,6\n", "x,y\n1,2\n2,4\n3,6\n4,8\n10,20\n", "grade,x\nAverage,1\nGood,3\nAverage,2\n", "name,x\nAnn,160\nBo,170\nMax,190\n",
		"a,b\n" + strings.Repeat("10.00,1.00\n20.00,1.00\n10.00,3.00\n20.00,3.00\n", 2) + "15.00,2.00\n",
		"a,b,c\n1,2,3\n4,5,6\n7,8,9\n10,11,12\n13,14,15\n16,17,18\n", ",0,1\n0,1,0\n1,0,1\n", "from,to\nto,b\na,from\n",
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		columns, levels := 1+random.IntN(5), []int{2, 5, 100}[random.IntN(3)]
		text := "k" + ",a,b,c,d,e"[:2*columns]
		for range 3 + random.IntN(40) {
			text += "\nr"
			for range columns {
				text += fmt.Sprint(",", random.IntN(levels))
			}
		}
		tables = append(tables, text)
	}
	for _, text := range tables {
		wantSameTable(t, text, text)
	}
}

func TestHeadingsOfNumbers(t *testing.T) {
	rows, _ := noisyRows(1, 12, "p")
	for _, heading := range []string{"channel,1,2,3\n", "Channel,3,1,7\n", ",1,2,3\n,kg,m,s\n", "-,kg,1,s\n", ",-,-,-\n", ",1100,1250,1300\n"} {
		wantSameTable(t, "k,a,b,c\n"+heading+rows, "k,a,b,c\n"+rows)
	}
	wantSameTable(t, ",1100,1102,1104\n"+rows, "id,1100,1102,1104\n"+rows)
}

func TestJoinedFilesAreOneTable(t *testing.T) {
	const first, clean = "k,x,y\na,1,2\nb,3,5\n", "k,x,y\na,1,2\nb,3,5\nc,7,6\n"
	for _, text := range []string{
		first + "k,x,y\nc,7,6\n", first + "Y,K,X\n6,c,7\n", first + "\ufeff\"k\",\"y\",\"x\"\nc,6,7\n", first + "k,z,x,y\nc,0,7,6\n",
		"Plant 2\nDay,1\n\n" + first + "\ufeffPlant 3\nDay,2\n\nk,x,y\nc,7,6\n", "Plant 2,,\n" + first + "Plant 3,,\n,,\nk,x,y\nc,7,6\n",
		"k,x,y\n,kg,m\na,1,2\nb,3,5\nk,y,x\n,m,kg\nc,6,7\n", first + "\n#group,false,true\n#datatype,long,double\nk,x,y\nc,7,6\n",
	} {
		wantSameTable(t, text, clean)
	}
	wantSameTable(t, first+"k,z,x,y\n"+strings.Repeat("c,0,7,6\n", 5), first+strings.Repeat("c,7,6\n", 5))
	wantSameTable(t, first+"y,k\n6,c\n", first+"c,,6\n")
	_, err := showFile(t, save(t, "t.csv", first+"k,x,z\nc,7,6\n"), Options{})
	wantError(t, err, "line 4 starts another table", `"z" in place of "y"`)
}
