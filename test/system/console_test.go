//go:build realsystem && linux

package system

import (
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"lakefeed/test/rig"
)

// markup would run, or at least make an element, if a page took it for anything but text.
const markup = `<img src=x onerror=alert(1)>`

// browse starts a scenario of testdata/console.mjs in headless Chromium.
func (s *served) browse(scenario string) *rig.Process {
	s.t.Helper()
	playwright, err := rig.Tool("playwright")
	check(s.t, err)
	chromium, err := exec.LookPath("chromium")
	check(s.t, err)
	given, err := json.Marshal(map[string]string{
		"scenario":   scenario,
		"playwright": playwright,
		"chromium":   chromium,
		"url":        "http://" + s.address,
		"token":      consoleToken,
		"pipeline":   s.Name,
		"table":      s.table.Name,
		"markup":     markup,
		"folder":     s.dir,
	})
	check(s.t, err)
	browser, err := rig.Start(env.Dir, "browser", exec.Command("node", "testdata/console.mjs", string(given)))
	check(s.t, err)
	s.t.Cleanup(browser.Kill)
	return browser
}

func TestConsoleShowsLiveNumbersAndDataAsText(t *testing.T) {
	onlyInFullRun(t)
	m := newMirror(t, setup{})
	m.send(fmt.Sprintf(`{"id":1,%q:1}`, markup), fmt.Sprintf(`{"id":2,%[1]q:%[1]q}`, markup))
	s := m.serve()
	browser := s.browse("pipelines")
	check(t, rig.Eventually(waitLimit, func() error {
		if !strings.Contains(browser.Log(), "waiting for more records") {
			return errors.New("the page has not shown the first records")
		}
		return nil
	}, browser))
	m.sendIDs(idRange(10, 1510)...)
	m.expectExit(browser, 0)
}

func TestConsoleBuildsAndRunsAJob(t *testing.T) {
	onlyInFullRun(t)
	s := newMirror(t, setup{}).serve("--allow-jobs")
	s.save("files/in/"+markup+".csv",
		fmt.Sprintf("id,%[1]s,unwanted,joined\n1,%[1]s,a,2025-01-31\n2,old,b,2025-02-01\n2,new,c,2025-02-02\n", markup)+
			strings.Repeat("3,same,d,2025-02-03\n", 10)+markup+",dirty,e,2025-02-04\n")
	s.expectExit(s.browse("editor"), 0)

	table := rig.Table{
		Warehouse: &rig.Warehouse{URL: "file://" + filepath.Join(s.dir, "files/lake")}, Name: "shop.customers",
	}
	want := canonical(t, []any{
		map[string]any{"customer": 1, markup: markup, "joined": "2025-01-31"},
		map[string]any{"customer": 2, markup: "new", "joined": "2025-02-02"},
		map[string]any{"customer": 3, markup: "same", "joined": "2025-02-03"},
	})
	expectRows := func() {
		t.Helper()
		if got := canonical(t, decode[any](t, env.PyIceberg.Scan(table, ""))); !slices.Equal(got, want) {
			t.Errorf("PyIceberg gave\n%s, want\n%s", got, want)
		}
	}
	expectRows()

	// The downloaded script was made for another table.
	batch, err := env.Lakefeed(nil, "batch", filepath.Join(s.dir, "job.json"), "-c", s.config)
	check(t, err)
	s.expectExit(batch, 0)
	table.Name = "shop.downloaded"
	expectRows()
}
