"""Standard texts, and a short way to classify one."""

from functools import cache

from licensestream.licensing.classifier import Classifier, Declaration, Document

OWNER = "Copyright (c) 2021 Acme Ltd"
GRANT = """\
Permission is hereby granted, free of charge, to any person obtaining a copy
of this software and associated documentation files (the "Software"), to deal
in the Software without restriction, including without limitation the rights
to use, copy, modify, merge, publish, distribute, sublicense, and/or sell
copies of the Software, and to permit persons to whom the Software is
furnished to do so, subject to the following conditions:"""
CONDITION = """\
The above copyright notice and this permission notice shall be included in all
copies or substantial portions of the Software."""
DISCLAIMER = """\
THE SOFTWARE IS PROVIDED "AS IS", WITHOUT WARRANTY OF ANY KIND, EXPRESS OR
IMPLIED, INCLUDING BUT NOT LIMITED TO THE WARRANTIES OF MERCHANTABILITY,
FITNESS FOR A PARTICULAR PURPOSE AND NONINFRINGEMENT. IN NO EVENT SHALL THE
AUTHORS OR COPYRIGHT HOLDERS BE LIABLE FOR ANY CLAIM, DAMAGES OR OTHER
LIABILITY, WHETHER IN AN ACTION OF CONTRACT, TORT OR OTHERWISE, ARISING FROM,
OUT OF OR IN CONNECTION WITH THE SOFTWARE OR THE USE OR OTHER DEALINGS IN THE
SOFTWARE."""
MIT = f"MIT License\n\n{OWNER}\n\n{GRANT}\n\n{CONDITION}\n\n{DISCLAIMER}\n"
BSD = f"""\
{OWNER}
All rights reserved.

Redistribution and use in source and binary forms, with or without modification, are permitted provided that the
following conditions are met:

1. Redistributions of source code must retain the above copyright notice, this list of conditions and the following
disclaimer.
2. Redistributions in binary form must reproduce the above copyright notice, this list of conditions and the following
disclaimer in the documentation and/or other materials provided with the distribution.
3. Neither the name of Acme Ltd nor the names of its contributors may be used to endorse or promote products derived
from this software without specific prior written permission.

THIS SOFTWARE IS PROVIDED BY THE COPYRIGHT HOLDERS AND CONTRIBUTORS "AS IS" AND ANY EXPRESS OR IMPLIED WARRANTIES,
INCLUDING, BUT NOT LIMITED TO, THE IMPLIED WARRANTIES OF MERCHANTABILITY AND FITNESS FOR A PARTICULAR PURPOSE ARE
DISCLAIMED. IN NO EVENT SHALL THE COPYRIGHT HOLDER OR CONTRIBUTORS BE LIABLE FOR ANY DIRECT, INDIRECT, INCIDENTAL,
SPECIAL, EXEMPLARY, OR CONSEQUENTIAL DAMAGES (INCLUDING, BUT NOT LIMITED TO, PROCUREMENT OF SUBSTITUTE GOODS OR
SERVICES; LOSS OF USE, DATA, OR PROFITS; OR BUSINESS INTERRUPTION) HOWEVER CAUSED AND ON ANY THEORY OF LIABILITY,
WHETHER IN CONTRACT, STRICT LIABILITY, OR TORT (INCLUDING NEGLIGENCE OR OTHERWISE) ARISING IN ANY WAY OUT OF THE USE OF
THIS SOFTWARE, EVEN IF ADVISED OF THE POSSIBILITY OF SUCH DAMAGE.
"""
APACHE_NOTICE = f"""\
{OWNER}

Licensed under the Apache License, Version 2.0 (the "License"); you may not use this file except in compliance with
the License. You may obtain a copy of the License at

    http://www.apache.org/licenses/LICENSE-2.0

Unless required by applicable law or agreed to in writing, software distributed under the License is distributed on an
"AS IS" BASIS, WITHOUT WARRANTIES OR CONDITIONS OF ANY KIND, either express or implied. See the License for the
specific language governing permissions and limitations under the License.
"""
AGPL_NOTICE = """\
This program is free software: you can redistribute it and/or modify it under the terms of the GNU Affero General
Public License as published by the Free Software Foundation, either version 3 of the License, or (at your option) any
later version.
"""
EULA = """\
Acme Grid End User License Agreement

This is a legal agreement between you and Acme Software Ltd. You may install the software on two computers.
You may not redistribute or reverse engineer it.
"""


@cache
def classifier():
    return Classifier.bundled()


def read(content, name="LICENSE", package="Acme.Grid"):
    """The finding for a package that declares this file."""
    document = Document.of("declared_file", name, content.encode() if isinstance(content, str) else content)
    return classifier().classify(Declaration(id=package, version="1.0", licenseFile=name), [document])


def placements(clause):
    """Standard texts with a clause in each place where an author might put it."""
    return {
        "after": f"{MIT}\n{clause}\n",
        "before": f"{clause}\n\n{MIT}",
        "title": MIT.replace("MIT License", f"MIT License ({clause})"),
        "copyright line": MIT.replace(OWNER, f"{OWNER}. {clause}"),
        "below the copyright line": MIT.replace(OWNER, f"{OWNER}\n{clause}"),
        "among the conditions": MIT.replace(CONDITION, f"{CONDITION}\n\n{clause}"),
        "in the grant": MIT.replace("of this software and", f"of this software ({clause}) and"),
        "in angle brackets": MIT.replace(CONDITION, f"<{clause}>\n{CONDITION}"),
        "in the third BSD clause": BSD.replace("Acme Ltd nor", f"Acme Ltd ({clause}) nor"),
        "after an Apache notice": f"{APACHE_NOTICE}\n{clause}\n",
        "after a short notice": f"This project is licensed under the MIT license. {clause}\n",
        "after bundled parts": f"{MIT}\nThird-party notices\n\nZip Tools\n\n{BSD}\n{clause}\n",
        "before bundled parts": f"{MIT}\n{clause}\n\n{BSD}",
        "after a choice": f"{AGPL_NOTICE}\nA commercial license is also available.\n\n{clause}\n",
    }
