package e2e

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

var screenshotsFlag = flag.String("screenshots", "", "a folder for pictures of the page")

// chromium is the browser that the running tests share. The last to end closes it.
var chromium struct {
	sync.Mutex
	tabs int
	ctx  context.Context
	quit context.CancelFunc
}

func newBrowserRig(t testing.TB) *rig {
	if os.Getenv("KERNFLOW_BROWSER") == "" {
		t.Skip("KERNFLOW_BROWSER does not name Chromium's program")
	}
	return newRig(t)
}

func (r *rig) browser() context.Context {
	chromium.Lock()
	defer chromium.Unlock()
	if chromium.tabs == 0 {
		// Its zone is neither UTC nor that of any model, so a time in the wrong one shows.
		options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(os.Getenv("KERNFLOW_BROWSER")), chromedp.DisableGPU, chromedp.Env("TZ=Asia/Kolkata"),
			chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.WSURLReadTimeout(time.Minute))
		program, quit := chromedp.NewExecAllocator(context.Background(), options...)
		ctx, closeTab := chromedp.NewContext(program)
		chromium.ctx, chromium.quit = ctx, func() { closeTab(); quit() }
	}
	chromium.tabs++
	r.Cleanup(func() {
		chromium.Lock()
		defer chromium.Unlock()
		if chromium.tabs--; chromium.tabs == 0 {
			chromium.quit()
		}
	})
	r.must(chromedp.Do(chromium.ctx))
	return chromium.ctx
}

// tab is a page in headless Chromium.
type tab struct {
	*rig
	ctx context.Context
}

const desktopWidth, phoneWidth, screenHeight = 1200, 360, 740

func (r *rig) openTab(url string) *tab {
	ctx, closeTab := chromedp.NewContext(r.browser())
	r.Cleanup(closeTab)
	p := &tab{r, ctx}
	p.resize(desktopWidth)
	_, err := chromedp.Call(ctx, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	r.must(err)
	p.do(chromedp.Navigate(url))
	return p
}

// watched starts `kernflow watch`, and returns the page's URL.
func (r *rig) watched() string {
	address := freeAddress(r)
	r.awaitLog(r.start("kernflow watch --http "+address), "serving the page")
	return "http://" + address + "/"
}

// step runs a part of a story, which the later parts build on.
func (p *tab) step(name string, part func(p *tab)) {
	p.TB.(*testing.T).Run(name, func(t *testing.T) {
		r := *p.rig
		r.TB = t
		part(&tab{&r, p.ctx})
	})
}

func (p *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	p.Helper()
	p.must(chromedp.Do(p.ctx, steps...))
}

func (p *tab) press(keys string) { p.do(chromedp.KeyEvent(keys)) }

func (p *tab) resize(width int64) {
	p.do(chromedp.EmulateViewport(width, screenHeight))
	p.until("it fits the screen", fmt.Sprint("document.documentElement.scrollWidth == ", width,
		" && [...document.querySelectorAll('.plot')].every(box => box.clientWidth == box.querySelector('canvas').clientWidth)"))
}

// value evaluates an expression, and waits for it if it is a promise.
func (p *tab) value(script string) string {
	p.Helper()
	text, err := chromedp.Run(p.ctx, chromedp.Evaluate[string]("Promise.resolve("+script+").then(String)", chromedp.EvalAwaitPromise))
	p.must(err)
	return text
}

func node(selector string) string { return fmt.Sprintf("document.querySelector(%q)", selector) }

// text returns what the first element of a selector shows, on one line.
func (p *tab) text(selector string) string {
	return strings.Join(strings.Fields(p.value(node(selector)+"?.innerText ?? ''")), " ")
}

func (p *tab) shows(text string) bool { return strings.Contains(p.text("body"), text) }

// wait is eventually, with the page's text if it fails.
func (p *tab) wait(what string, holds func() bool) {
	p.Helper()
	held := false
	defer func() {
		if !held {
			p.Log("the page shows:", p.text("body"))
		}
	}()
	eventually(p, what, func() bool {
		if held = holds(); !held {
			time.Sleep(200 * time.Millisecond) // each look costs the browser a layout
		}
		return held
	})
}

func (p *tab) until(what, script string) {
	p.Helper()
	p.wait(what, func() bool { return p.value(script) == "true" })
}

func (p *tab) await(text string) {
	p.Helper()
	p.matches("body", regexp.QuoteMeta(text))
}

// matches waits until an element's text matches a pattern, and returns the pattern's groups.
func (p *tab) matches(selector, pattern string) (found []string) {
	p.Helper()
	re := regexp.MustCompile(pattern)
	p.wait(selector+" matches "+pattern, func() bool {
		found = re.FindStringSubmatch(p.text(selector))
		return found != nil
	})
	return found[1:]
}

func (p *tab) expectIn(selector, text string) {
	p.Helper()
	if got := p.text(selector); !strings.Contains(got, text) {
		p.Errorf("%s lacks %q: %s", selector, text, got)
	}
}

func (p *tab) expectNone(selector, text string) {
	p.Helper()
	if got := p.text(selector); strings.Contains(got, text) {
		p.Errorf("%s has %q: %s", selector, text, got)
	}
}

// activate follows a link, or presses a button, with the keyboard.
func (p *tab) activate(selector string) {
	p.Helper()
	p.until(selector+" has the focus", "("+node(selector)+"?.focus(), document.activeElement == "+node(selector)+")")
	p.press("\r")
}

// pointOf scrolls to an element, and returns the point at a share of its width.
func (p *tab) pointOf(selector string, share float64) (x, y float64) {
	p.Helper()
	var box struct{ X, Y, Width, Height float64 }
	script := fmt.Sprintf("(%[1]s.scrollIntoView({block: 'center'}), JSON.stringify(%[1]s.getBoundingClientRect()))", node(selector))
	p.must(json.Unmarshal([]byte(p.value(script)), &box))
	return box.X + share*box.Width, box.Y + box.Height/2
}

// photograph leaves pictures at both widths in the folder of -screenshots.
func (p *tab) photograph(name string) {
	if *screenshotsFlag == "" {
		return
	}
	for _, width := range []int64{phoneWidth, desktopWidth} {
		p.resize(width)
		p.value("new Promise(done => setTimeout(done, 1200))")
		p.until("it is up to date", node("#stale")+".hidden")
		picture, err := chromedp.Run(p.ctx, chromedp.FullScreenshot(100))
		p.must(err)
		p.must(os.WriteFile(filepath.Join(*screenshotsFlag, fmt.Sprint(name, "-", width, ".png")), picture, 0o600))
	}
}
