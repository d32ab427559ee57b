from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import ComplementNB


class NaiveBayes:
    modalities = ("text",)

    def __init__(self, alpha: float = 1.0):
        self.counts, self.bayes = CountVectorizer(ngram_range=(1, 2)), ComplementNB(alpha=alpha)

    def fit(self, train, validation):
        self.bayes.fit(self.counts.fit_transform(train["text"]), train.labels)

    def predict_proba(self, inputs):
        return self.bayes.predict_proba(self.counts.transform(inputs["text"]))
