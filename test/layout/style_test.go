package layout

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
)

const root = "../.."

// sourceFiles parses every Go file of the module. The keys are paths from its root.
func sourceFiles(t *testing.T, positions *token.FileSet) map[string]*ast.File {
	t.Helper()
	files := map[string]*ast.File{}
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && path != root && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		if filepath.Ext(path) != ".go" {
			return nil
		}
		name := strings.TrimPrefix(filepath.ToSlash(path), root+"/")
		files[name], err = parser.ParseFile(positions, path, nil, parser.ParseComments|parser.SkipObjectResolution)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

// The statement before a condition may only produce what the condition tests, as `if err := f(); err != nil` does.
func TestConditionsHaveNoSideEffects(t *testing.T) {
	positions := token.NewFileSet()
	for _, file := range sourceFiles(t, positions) {
		ast.Inspect(file, func(node ast.Node) bool {
			var before ast.Stmt
			var tested ast.Node
			switch statement := node.(type) {
			case *ast.IfStmt:
				before, tested = statement.Init, statement.Cond
			case *ast.SwitchStmt:
				before, tested = statement.Init, statement
			}
			if before != nil && !onlyFeeds(before, tested) {
				t.Errorf("%s: put this statement on a line of its own", positions.Position(before.Pos()))
			}
			return true
		})
	}
}

// onlyFeeds reports whether a statement only declares variables, or sets err, for the condition after it.
func onlyFeeds(statement ast.Stmt, condition ast.Node) bool {
	assignment, isAssignment := statement.(*ast.AssignStmt)
	if !isAssignment {
		return false
	}
	names := map[string]bool{}
	for _, target := range assignment.Lhs {
		name, isName := target.(*ast.Ident)
		if !isName || assignment.Tok != token.DEFINE && name.Name != "err" && name.Name != "_" {
			return false
		}
		names[name.Name] = true
	}
	used := false
	ast.Inspect(condition, func(node ast.Node) bool {
		if name, isName := node.(*ast.Ident); isName && names[name.Name] {
			used = true
		}
		return node != statement
	})
	return used
}

func TestEveryPackageSaysWhatItIsFor(t *testing.T) {
	documented := map[string]bool{}
	for name, file := range sourceFiles(t, token.NewFileSet()) {
		folder := filepath.Dir(name)
		documented[folder] = documented[folder] || file.Doc != nil
	}
	for folder, hasComment := range documented {
		if !hasComment {
			t.Errorf("%s has no package comment", folder)
		}
	}
}
