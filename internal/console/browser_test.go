package console_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testenv"
)

const patience, pollEvery = time.Minute, 25 * time.Millisecond

// settled starts a condition that waits for a page or a form that is on its way.
const settled = `!document.querySelector("[aria-busy]") && `

// browser is a Chromium of one test's own, in the zone +08:00.
type browser struct {
	t    *testing.T
	ctx  context.Context
	base string

	mu         sync.Mutex
	complaints []string
}

// newBrowser fails the test if the page throws, logs an error or breaks its content security policy.
func newBrowser(t *testing.T, base string, more ...chromedp.ExecAllocatorOption) *browser {
	t.Helper()
	program, err := exec.LookPath("chromium")
	if err != nil {
		testenv.Skip(t, "chromium is not on PATH; install it, as with apt install chromium")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.DisableGPU,
		chromedp.WindowSize(1200, 800), chromedp.WSURLReadTimeout(patience), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	for _, name := range []string{"disable-quic", "disable-background-networking", "disable-component-update", "disable-sync"} {
		options = append(options, chromedp.Flag(name, true))
	}
	// Chromium's own toolbar is a web page, which would cost each test a second of CPU.
	options = append(options, chromedp.Flag("disable-features", "Translate,WebUIOmniboxPopup,WebUIOmniboxAimPopup,InitialWebUI,PreloadTopChromeWebUI"))
	ctx, stop := chromedp.NewExecAllocator(context.Background(), append(options, more...)...)
	ctx, closeTab := chromedp.NewContext(ctx)
	b := &browser{t: t, ctx: ctx, base: base}
	messages := chromedp.Console(ctx)
	var reader sync.WaitGroup
	reader.Go(func() {
		for m, err := range messages {
			if err != nil {
				return
			}
			// The browser logs each refused call, and tests provoke those.
			if refusal := strings.HasPrefix(m.Text, "Failed to load resource") && strings.Contains(m.URL, "/v1/"); !refusal && m.Type != "debug" {
				b.mu.Lock()
				b.complaints = append(b.complaints, m.Text+" at "+m.URL)
				b.mu.Unlock()
			}
		}
	})
	t.Cleanup(func() {
		closeTab()
		stop()
		reader.Wait()
		assert.Empty(t, b.takeComplaints(), "the browser's console")
	})
	_, err = chromedp.Call(ctx, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: "Asia/Shanghai"})
	require.NoError(t, err)
	b.do(chromedp.Navigate(base + "/"))
	return b
}

func (b *browser) takeComplaints() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	taken := b.complaints
	b.complaints = nil
	return taken
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	require.NoError(b.t, chromedp.Do(b.ctx, steps...))
}

// script fills each %s with an argument as JSON.
func script(format string, args ...string) string {
	quoted := make([]any, len(args))
	for i, arg := range args {
		quoted[i], _ = json.Marshal(arg)
	}
	return fmt.Sprintf(format, quoted...)
}

func (b *browser) eval(expression string) string {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	require.NoError(b.t, err)
	return value
}

func (b *browser) waitFor(condition string) {
	b.t.Helper()
	tick := time.Tick(pollEvery)
	for deadline := time.Now().Add(patience); b.eval("!!("+condition+")") != "true"; <-tick {
		if time.Now().After(deadline) {
			b.t.Fatalf("never true: %s\nthe page reads:\n%s", condition, b.eval("document.body.innerText"))
		}
	}
}

// load makes one of the console's modules a global, for cases that a real queue would take too long to reach.
func (b *browser) load(module string) {
	b.t.Helper()
	b.eval(script(`import(%s).then((loaded) => window[%s] = loaded)`, "/console/"+module+".js", module))
	b.waitFor(script(`window[%s]`, module))
}

// open follows a link such as "#/dead", and waits for its page.
func (b *browser) open(hash string) {
	b.t.Helper()
	b.eval(script(`(document.querySelector("main").replaceChildren(), location.hash === %s ? dispatchEvent(new Event("reload")) : location.hash = %s)`, hash, hash))
	b.waitFor(`document.querySelector("main:not([aria-busy]) > div")`)
}

// see waits for each text, with any run of white space read as one space.
func (b *browser) see(texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.waitFor(script(`document.body.innerText.replace(/\s+/g, " ").includes(%s)`, text))
	}
}

func (b *browser) text(selector string) string {
	b.t.Helper()
	b.waitFor(script(`document.querySelector(%s)`, selector))
	return b.eval(script(`document.querySelector(%s).textContent`, selector))
}

// click finds and clicks in one step, since a refresh may replace the element.
func (b *browser) click(label string) {
	b.t.Helper()
	b.waitFor(script(settled+`[...(document.querySelector("dialog") ?? document).querySelectorAll("a, button, label")]
		.filter((e) => e.checkVisibility() && e.textContent === %s).slice(0, 1).map((e) => e.click()).length`, label))
}

func (b *browser) fill(name, value string) {
	b.t.Helper()
	b.waitFor(script(settled+`[...(document.querySelector("dialog") ?? document.querySelector("main")).querySelectorAll("[name]")]
		.filter((e) => e.name === %s && e.checkVisibility()).map((e) => (e.value = %s, e.dispatchEvent(new Event("input", {bubbles: true})))).length`, name, value))
}

// submit fills a box that has no button.
func (b *browser) submit(selector, value string) {
	b.t.Helper()
	b.waitFor(script(settled+`[...document.querySelectorAll(%s)].map((e) => (e.value = %s, e.form.requestSubmit())).length`, selector, value))
}

// listed waits until a list's ids or names are just these.
func (b *browser) listed(want ...string) {
	b.t.Helper()
	b.waitFor(script(settled+`[...document.querySelectorAll("a.id, a.name")].map((a) => a.text).join() === %s`, strings.Join(want, ",")))
}

// complaint waits for an error beside a field.
func (b *browser) complaint(name, text string) {
	b.t.Helper()
	b.waitFor(script(`[...document.getElementsByName(%s)].some((e) => e.ariaInvalid && e.nextSibling.textContent.includes(%s))`, name, text))
}

func (b *browser) reload() {
	b.t.Helper()
	b.do(chromedp.Reload())
	b.waitFor(settled + `document.querySelector("main > div")`)
}

func (b *browser) press(keys string) { b.t.Helper(); b.do(chromedp.KeyEvent(keys)) }
