package search

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/sashabaranov/go-openai"
)

// Embeddings is the config of an [Embedder] at a server with OpenAI's API.
type Embeddings struct {
	Model      string `yaml:"name"`
	BaseURL    string `yaml:"base_url"` // OpenAI's by default
	APIKey     string `yaml:"api_key"`
	Dimensions int    `yaml:"dimensions"` // for a model that can give shorter vectors; 0 for its own
}

// Validate names the key that is wrong, if any.
func (e Embeddings) Validate() error {
	u, err := url.Parse(e.BaseURL)
	switch {
	case e.Model == "":
		return errors.New("name is missing: set it to the provider's name for the model, such as text-embedding-3-small")
	case e.BaseURL != "" && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https"):
		return errors.New("base_url must be an address such as http://localhost:11434/v1")
	case e.Dimensions < 0:
		return errors.New("dimensions cannot be negative")
	}
	return nil
}

// Embedder returns the model. At OpenAI's own address, a missing key is read from OPENAI_API_KEY.
func (e Embeddings) Embedder(getenv func(string) string) Embedder {
	usual := openai.DefaultConfig("").BaseURL
	if e.BaseURL = strings.TrimSuffix(strings.TrimSuffix(e.BaseURL, "/"), "/embeddings"); e.BaseURL == "" {
		e.BaseURL = usual
	}
	if e.APIKey == "" && e.BaseURL == usual {
		e.APIKey = getenv("OPENAI_API_KEY")
	}
	config := openai.DefaultConfig(e.APIKey)
	config.BaseURL = e.BaseURL
	return apiEmbedder{e, openai.NewClientWithConfig(config)}
}

type apiEmbedder struct {
	Embeddings
	client *openai.Client
}

func (a apiEmbedder) Name() string { return fmt.Sprint(a.Model, "/", a.Dimensions) }

func (a apiEmbedder) Embed(ctx context.Context, texts []string) ([][]float32, error) {
	reply, err := a.client.CreateEmbeddings(ctx, openai.EmbeddingRequestStrings{Input: texts, Model: openai.EmbeddingModel(a.Model), Dimensions: a.Dimensions})
	if err != nil {
		return nil, a.explain(err)
	}
	vectors := make([][]float32, len(texts))
	for i, item := range reply.Data {
		if item.Index > 0 { // some servers number none
			i = item.Index
		}
		if i < len(vectors) {
			vectors[i] = item.Embedding
		}
	}
	for _, v := range vectors {
		if len(v) == 0 {
			return nil, errors.New("the server's answer lacks a vector; check base_url and name")
		}
	}
	return vectors, nil
}

// explain marks a refusal of the texts, and masks the key, which some servers quote.
func (a apiEmbedder) explain(err error) error {
	status := 0
	if e, ok := errors.AsType[*openai.APIError](err); ok {
		status = e.HTTPStatusCode
	} else if e, ok := errors.AsType[*openai.RequestError](err); ok {
		status = e.HTTPStatusCode
	}
	message := fmt.Sprintf("%.500s", err)
	if a.APIKey != "" {
		message = fmt.Sprintf("%.500s", strings.ReplaceAll(err.Error(), a.APIKey, "***"))
	}
	switch status {
	case http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity,
		http.StatusInternalServerError: // llama.cpp's answer to a text that is too long
		return fmt.Errorf("%w: %s", ErrRefused, message)
	}
	return errors.New(message)
}
