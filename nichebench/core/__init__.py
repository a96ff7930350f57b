"""The domain model: experiments, arms, samples and exceptions."""
