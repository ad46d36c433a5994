package demo

import (
	"fmt"
	"os"
	"path/filepath"
)

// WriteExports fills a folder with files on which to try the job editor.
func WriteExports(folder string) error {
	files := map[string][]byte{}
	const customers = 20_000
	for i, region := range regions {
		text := []byte("id,name,region,joined,orders,spent\n")
		for id := i*customers + 1; id <= (i+1)*customers; id++ {
			text = fmt.Appendf(text, "%d,Customer %d,%s,2025-%02d-%02d,%d,%d.%02d\n",
				id, id, region, 1+id%12, 1+id%28, id%17, id*37%900, id*13%100)
		}
		files["customers/"+region+".csv"] = text
	}
	for i, product := range products {
		files["products.jsonl"] = fmt.Appendf(files["products.jsonl"], `{"id":%d,"product":%q,"cents":%d}`+"\n",
			i+1, product, 499+i*750)
	}
	for name, text := range files {
		path := filepath.Join(folder, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(path, text, 0o600); err != nil {
			return err
		}
	}
	return nil
}
