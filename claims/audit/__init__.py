"""Does a finding of the thesis survive when one questionable detail is put right?"""
