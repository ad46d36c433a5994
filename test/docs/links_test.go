package docs

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

var (
	repository = os.DirFS("../..")

	fencedBlock = regexp.MustCompile("(?ms)^```.*?^```$")
	inlineCode  = regexp.MustCompile("`[^`\n]*`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
	// mention is a page's path in a comment, a message or a deployment file.
	mention = regexp.MustCompile(`\bdocs/[\w/-]+\.md(#[\w-]+)?`)
)

// readFiles returns the text of each file that has one of the extensions, by its path.
func readFiles(t *testing.T, root fs.FS, extensions ...string) map[string]string {
	t.Helper()
	files := map[string]string{}
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		hidden := name != "." && strings.HasPrefix(entry.Name(), ".")
		if entry.IsDir() && (hidden || entry.Name() == "testdata") {
			return fs.SkipDir
		}
		if !slices.Contains(extensions, path.Ext(name)) {
			return nil
		}
		text, err := fs.ReadFile(root, name)
		files[name] = string(text)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

// anchors returns the anchors that GitHub gives a page's headings.
func anchors(page string) (all []string) {
	for _, match := range heading.FindAllStringSubmatch(fencedBlock.ReplaceAllString(page, ""), -1) {
		words := punctuation.ReplaceAllString(strings.ToLower(match[1]), "")
		all = append(all, strings.ReplaceAll(words, " ", "-"))
	}
	return all
}

// localLinks returns the targets of a page's links, as paths from the root with any anchor.
func localLinks(name, page string) (targets []string) {
	prose := inlineCode.ReplaceAllString(fencedBlock.ReplaceAllString(page, ""), "")
	for _, match := range link.FindAllStringSubmatch(prose, -1) {
		switch target := match[1]; {
		case strings.HasPrefix(target, "#"):
			targets = append(targets, name+target)
		case !strings.Contains(target, "://"):
			targets = append(targets, path.Join(path.Dir(name), target))
		}
	}
	return targets
}

func resolve(root fs.FS, target string) error {
	file, anchor, hasAnchor := strings.Cut(target, "#")
	if !hasAnchor {
		_, err := fs.Stat(root, file)
		return err
	}
	page, err := fs.ReadFile(root, file)
	if err == nil && !slices.Contains(anchors(string(page)), anchor) {
		return fmt.Errorf("%s has no heading #%s", file, anchor)
	}
	return err
}

func brokenLinks(t *testing.T, root fs.FS) (problems []string) {
	for name, page := range readFiles(t, root, ".md") {
		for _, target := range localLinks(name, page) {
			if err := resolve(root, target); err != nil {
				problems = append(problems, fmt.Sprintf("%s: %v", name, err))
			}
		}
	}
	return problems
}

func TestEveryLinkAndAnchorExists(t *testing.T) {
	for _, problem := range brokenLinks(t, repository) {
		t.Error(problem)
	}
}

func TestBrokenLinksAreFound(t *testing.T) {
	root := fstest.MapFS{
		"a.md":       {Data: []byte("# It's `here`\n[ok](#its-here) [ok](sub/b.md#b) [bad](c.md) `[code](d.md)`\n")},
		"sub/b.md":   {Data: []byte("# B\n```yaml\n# comment\n```\n[ok](../a.md) [bad](#comment)\n")},
		"sub/web.md": {Data: []byte("[outside](https://example.com/page.md)\n")},
	}
	if got := brokenLinks(t, root); len(got) != 2 {
		t.Errorf("got %q, want the two bad links", got)
	}
}

func TestPagesThatTheCodeNamesExist(t *testing.T) {
	for name, text := range readFiles(t, repository, ".go", ".js", ".yaml", ".yml", ".service") {
		for _, target := range mention.FindAllString(text, -1) {
			if err := resolve(repository, target); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
}

func TestTheReadmeLinksToEveryPage(t *testing.T) {
	pages := readFiles(t, repository, ".md")
	linked := localLinks("README.md", pages["README.md"])
	for name := range pages {
		if strings.HasPrefix(name, "docs/") && !slices.Contains(linked, name) {
			t.Errorf("README.md has no link to %s", name)
		}
	}
}
