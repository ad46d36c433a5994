package store

import "context"

// DeleteAll deletes every object whose key starts with prefix.
func DeleteAll(ctx context.Context, s Store, prefix string) error {
	for object, err := range s.List(ctx, prefix) {
		if err == nil {
			err = s.Delete(ctx, object.Key)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
